#include "lib/stamp.h"
#include "tests/unit/unit.h"

#include <string.h>

/* 2026-12-01 09:05:00 */
#define MORNING (1796115900 * G_TIME_SPAN_SECOND)
#define MIDNIGHT (MORNING - 545 * G_TIME_SPAN_MINUTE)

TEST(reads_the_usual_forms)
{
    static const struct {
        const char *text;
        Stamp stamp;
    } CASES[] = {
        {"2026-12-01 09:05:00", {MORNING, false}},
        {"2026/12/1 9:05", {MORNING, false}},
        {"2026-12-01T09:05:00.123456789", {MORNING + 123456, false}},
        {"2026-12-01 09:05:00,5", {MORNING + 500000, false}},
        {"20261201090500", {MORNING, false}},
        {"2026-12-01", {MIDNIGHT, false}},
        {"20261201", {MIDNIGHT, false}},
        {"20261201T090500Z", {MORNING, true}},
        {"2026-12-01T14:35:00+05:30", {MORNING, true}},
        {"2026-12-01 04:05:00-05", {MORNING, true}},
        {"2026-12-01 17:05:00 +0800 CST", {MORNING, true}},
        {"2026-12-01T17:05+08:00[Asia/Shanghai]", {MORNING, true}},
        {"1796115900.25", {MORNING + 250000, true}},
        {"1796115900250", {MORNING + 250000, true}},
        {"0000-00-00 00:00:00", {NO_TIME, false}},
        {"0001-01-01T00:00:00Z", {NO_TIME, false}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Stamp stamp;
        if (stamp_parse(CASES[i].text, &stamp) || stamp.time != CASES[i].stamp.time ||
            stamp.absolute != CASES[i].stamp.absolute)
            fail_msg("misread %s", CASES[i].text);
    }
}

TEST(says_what_is_wrong_and_gives_no_time)
{
    static const char *const CASES[][2] = {
        {"01/02/2026", "ambiguous"},
        {"1.2.2026", "ambiguous"},
        {"26-12-01", "ambiguous"},
        {"2026-02-29", "no date"},
        {"2026-13-01", "no date"},
        {"2026-12-01 24:00", "no date"},
        {"1969-12-31", "no date"},
        {"", "not a time"},
        {"2026", "not a time"},
        {"2026-", "not a time"},
        {"2026-12-01 9:05 PM", "not a time"},
        {"2026-12-01 09:05:00 CST", "not a time"},
        {"2026-12-01 09:05:00+25:00", "not a time"},
        {"99999999999999999999999", "not a time"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Stamp stamp;
        const char *fault = stamp_parse(CASES[i][0], &stamp);
        if (!fault || !strstr(fault, CASES[i][1]) || stamp.time != NO_TIME)
            fail_msg("%s: %s", CASES[i][0], fault ? fault : "accepted");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_usual_forms),
        cmocka_unit_test(says_what_is_wrong_and_gives_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
