#include "subscriber/retention.h"
#include "tests/unit/unit.h"

/* Applies record N at second N. Returns the last record that may go. */
static gint64 write_each_second(Retention *retention, gint64 first, gint64 last)
{
    gint64 released = 0;
    for (gint64 second = first; second <= last; second++)
        released = retention_advance(retention, second, second * G_TIME_SPAN_SECOND);
    return released;
}

TEST(keeps_about_five_minutes)
{
    Retention retention = {0};
    assert_int_equal(write_each_second(&retention, 1, 280), 0);
    assert_in_range(write_each_second(&retention, 281, 1000), 1000 - 310, 1000 - 280);
}

TEST(does_not_count_an_outage)
{
    Retention retention = {0};
    gint64 before = write_each_second(&retention, 1, 1000);
    assert_in_range(write_each_second(&retention, 90000, 90001), before, before + 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_about_five_minutes),
        cmocka_unit_test(does_not_count_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
