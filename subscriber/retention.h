/* Which applied records the spool may let go. They are kept for some minutes of MySQL taking
 * writes, in case it then fails over to a replica that is behind. */
#pragma once

#include <glib.h>

#define RETENTION_STEPS 30

/* Zero is its beginning. */
typedef struct {
    gint64 stepped_at;
    unsigned steps;
    gint64 applied[RETENTION_STEPS];
} Retention;

/* Call it after each commit that wrote. Returns the last record that may go. */
gint64 retention_advance(Retention *retention, gint64 applied, gint64 now);
