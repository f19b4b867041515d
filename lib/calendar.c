#include "lib/calendar.h"

/* Years are counted from March here, so that the leap day ends one. */
enum {
    DAYS_BEFORE_1970 = 719468,
    DAYS_IN_400_YEARS = 146097,
    SECONDS_IN_DAY = 86400,
};

static gint64 days_before_year(gint64 year)
{
    return year * 365 + year / 4 - year / 100 + year / 400;
}

static int days_before_month(int months_since_march)
{
    return (153 * months_since_march + 2) / 5;
}

WallTime civil_to_wall(Civil civil)
{
    gint64 days = days_before_year(civil.year - (civil.month < 3)) +
                  days_before_month((civil.month + 9) % 12) + civil.day - 1 - DAYS_BEFORE_1970;
    return (((days * 24 + civil.hour) * 60 + civil.minute) * 60 + civil.second) * G_USEC_PER_SEC;
}

Civil civil_from_wall(WallTime wall)
{
    gint64 seconds = (wall + DAYS_BEFORE_1970 * G_TIME_SPAN_DAY) / G_USEC_PER_SEC;
    gint64 days = seconds / SECONDS_IN_DAY;
    int second = (int)(seconds % SECONDS_IN_DAY);

    gint64 year = days * 400 / DAYS_IN_400_YEARS + 1;
    while (days_before_year(year) > days)
        year--;
    int day = (int)(days - days_before_year(year));
    int months = (5 * day + 2) / 153;
    return (Civil){
        .year = (int)year + (months >= 10),
        .month = (months + 2) % 12 + 1,
        .day = day - days_before_month(months) + 1,
        .hour = second / 3600,
        .minute = second / 60 % 60,
        .second = second % 60,
    };
}

static char *put_pair(char *at, int number, char after)
{
    *at++ = (char)('0' + number / 10);
    *at++ = (char)('0' + number % 10);
    *at++ = after;
    return at;
}

char *wall_format(WallTime wall, char text[WALL_TEXT_SIZE])
{
    Civil civil = civil_from_wall(wall);
    put_pair(text, civil.year / 100, '\0');
    char *at = put_pair(text + 2, civil.year % 100, '-');
    at = put_pair(at, civil.month, '-');
    at = put_pair(at, civil.day, ' ');
    at = put_pair(at, civil.hour, ':');
    at = put_pair(at, civil.minute, ':');
    put_pair(at, civil.second, '\0');
    return text;
}
