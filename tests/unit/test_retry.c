#include "lib/retry.h"
#include "tests/unit/unit.h"

static const GError CAUSE = {.message = "away"};

TEST(backs_off_to_five_seconds_with_jitter)
{
    Retry retry = {.server = "a server"};
    for (int i = 0; i < 10; i++)
        assert_in_range(retry_failed(&retry, &CAUSE), 1, 5 * G_TIME_SPAN_SECOND);

    GTimeSpan least = G_MAXINT64, most = 0;
    for (int i = 0; i < 1000; i++) {
        GTimeSpan delay = retry_failed(&retry, &CAUSE);
        least = MIN(least, delay);
        most = MAX(most, delay);
    }
    assert_in_range(least, 2500 * G_TIME_SPAN_MILLISECOND, 3 * G_TIME_SPAN_SECOND);
    assert_in_range(most, 4500 * G_TIME_SPAN_MILLISECOND, 5 * G_TIME_SPAN_SECOND);
}

TEST(is_quick_again_after_a_success)
{
    Retry retry = {.server = "a server", .failures = 100};
    retry_succeeded(&retry);
    assert_in_range(retry_failed(&retry, &CAUSE), 1, 50 * G_TIME_SPAN_MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backs_off_to_five_seconds_with_jitter),
        cmocka_unit_test(is_quick_again_after_a_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
