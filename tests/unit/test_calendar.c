#include "lib/calendar.h"
#include "tests/unit/unit.h"

#include <time.h>

TEST(agrees_with_the_c_library_from_1900_to_2500)
{
    /* A second short of a day, so that every date and many times of day come up. */
    for (gint64 second = -2208988800; second < 16725225600; second += 86399) {
        struct tm fields;
        char expected[WALL_TEXT_SIZE], text[WALL_TEXT_SIZE];
        strftime(expected, sizeof expected, "%F %T", gmtime_r(&(time_t){second}, &fields));

        WallTime wall = second * G_USEC_PER_SEC;
        assert_string_equal(wall_format(wall + 999999, text), expected);
        assert_int_equal(civil_to_wall(civil_from_wall(wall)), wall);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_c_library_from_1900_to_2500),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
