#include "lib/quantity.h"
#include "tests/unit/unit.h"

#define REFUSED (-1)

TEST(reads_amounts_with_their_units)
{
    static const struct {
        bool (*parse)(const char *text, gint64 *amount);
        const char *text;
        gint64 amount;
    } CASES[] = {
        {duration_parse, "0", 0},
        {duration_parse, "500ms", 500 * G_TIME_SPAN_MILLISECOND},
        {duration_parse, "1h30m", 90 * G_TIME_SPAN_MINUTE},
        {duration_parse, "1.5 Hours", 90 * G_TIME_SPAN_MINUTE},
        {duration_parse, "1w 2d", 9 * G_TIME_SPAN_DAY},
        {duration_parse, "", REFUSED},
        {duration_parse, "90", REFUSED},
        {duration_parse, "1h30", REFUSED},
        {duration_parse, "-5s", REFUSED},
        {duration_parse, "1e3s", REFUSED},
        {duration_parse, "1,5h", REFUSED},
        {duration_parse, "3 months", REFUSED},
        {duration_parse, "99999999999999999999d", REFUSED},
        {size_parse, "64MB", 64 << 20},
        {size_parse, "1.5 GiB", 3 << 29},
        {size_parse, "512k", 512 << 10},
        {size_parse, "64", REFUSED},
        {size_parse, "0x10MB", REFUSED},
        {size_parse, "5s", REFUSED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        gint64 amount;
        if ((CASES[i].parse(CASES[i].text, &amount) ? amount : REFUSED) != CASES[i].amount)
            fail_msg("misread `%s`", CASES[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_amounts_with_their_units)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
