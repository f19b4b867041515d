#include "lib/retry.h"

#include "lib/log.h"

#define FIRST_DELAY (50 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_DELAY (5 * G_TIME_SPAN_SECOND)

GTimeSpan retry_failed(Retry *retry, const GError *cause)
{
    gint64 now = g_get_monotonic_time();
    guint hash = g_str_hash(cause->message);
    if (retry->failures == 0)
        retry->failing_since = now;
    if (!retry->quiet &&
        (hash != retry->logged_cause || now - retry->logged_at >= G_TIME_SPAN_MINUTE)) {
        log_error("%s: %s; trying again", retry->server, cause->message);
        retry->logged_cause = hash;
        retry->logged_at = now;
    }
    GTimeSpan delay = MIN(FIRST_DELAY << MIN(retry->failures, 10), LONGEST_DELAY);
    retry->failures++;
    return g_random_int_range((gint32)delay / 2, (gint32)delay);
}

void retry_succeeded(Retry *retry)
{
    if (retry->logged_cause)
        log_info("%s: working again after %.1f s", retry->server,
                 (double)(g_get_monotonic_time() - retry->failing_since) / G_USEC_PER_SEC);
    retry->failures = retry->logged_cause = 0;
}
