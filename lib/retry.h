/* Back-off for a server that is away, and the log lines of the outage. */
#pragma once

#include <glib.h>

typedef struct {
    const char *server; /* its name in the log */
    unsigned failures;  /* in a row */
    gint64 failing_since;
    gint64 logged_at;
    guint logged_cause; /* a hash of the message */
} Retry;

/* Returns how long to wait: jittered, growing, and never more than 5 s. Logs a cause when it is
 * new, and then once a minute. */
GTimeSpan retry_failed(Retry *retry, const GError *cause);

/* Logs the end of an outage, if there was one. */
void retry_succeeded(Retry *retry);
