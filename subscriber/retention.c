#include "subscriber/retention.h"

/* However long MySQL was away, that counts as one step. */
#define STEP (10 * G_TIME_SPAN_SECOND)

gint64 retention_advance(Retention *retention, gint64 applied, gint64 now)
{
    if (now - retention->stepped_at >= STEP) {
        retention->stepped_at = now;
        retention->applied[retention->steps++ % RETENTION_STEPS] = applied;
    }
    return retention->applied[retention->steps % RETENTION_STEPS];
}
