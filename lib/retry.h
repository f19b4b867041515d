/* Back-off for a server that is away, and the log lines of the outage. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *server; /* its name in the log */
    bool quiet;         /* leave the next failure to another link's log line */
    unsigned failures;  /* in a row */
    gint64 failing_since;
    gint64 logged_at;
    guint logged_cause; /* a hash of the message; 0 if none is logged */
} Retry;

/* Returns how long to wait: jittered, growing, and never more than 5 s. Logs a cause when it is
 * new, and then once a minute. */
GTimeSpan retry_failed(Retry *retry, const GError *cause);

/* Logs the end of an outage, if there was one. */
void retry_succeeded(Retry *retry);
