/* Times as publishers write them. */
#pragma once

#include "lib/zone.h"

#include <stdbool.h>

/* A time as it was written. */
typedef struct {
    gint64 time;   /* NO_TIME for the placeholders that mean "none", such as Go's year 1 */
    bool absolute; /* an Instant, since it had an offset or was an epoch; else a WallTime */
} Stamp;

/* Returns NULL, or what is wrong with `text` as words that can follow it in a sentence. */
const char *stamp_parse(const char *text, Stamp *stamp);

WallTime stamp_wall(Stamp stamp, Zone *zone);
Instant stamp_instant(Stamp stamp, Zone *zone, Instant near);
