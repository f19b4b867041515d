#include "lib/stamp.h"

#include <string.h>

static const char NOT_A_TIME[] = "is not a time such as 2026-12-01 10:15:00";
static const char NO_SUCH_TIME[] = "is no date and time between 1970 and 9998";
static const char AMBIGUOUS[] = "is ambiguous: put the four-digit year first";

static bool take(const char **at, char wanted)
{
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, int fewest_digits, int most_digits, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most_digits && g_ascii_isdigit(**at); digits++)
        *number = *number * 10 + *(*at)++ - '0';
    return digits >= fewest_digits;
}

static void skip_spaces(const char **at)
{
    while (take(at, ' '))
        continue;
}

/* In millionths. The comma is what Python's logging and ISO 8601 write. */
static int take_fraction(const char **at)
{
    if ((**at != '.' && **at != ',') || !g_ascii_isdigit((*at)[1]))
        return 0;
    int fraction = 0;
    ++*at;
    for (int worth = 100000; g_ascii_isdigit(**at); worth /= 10)
        fraction += (*(*at)++ - '0') * worth;
    return fraction;
}

static const char *parse_epoch(const char *at, size_t digits, Stamp *stamp)
{
    char *end;
    guint64 count = g_ascii_strtoull(at, &end, 10);
    at = end;
    int fraction = take_fraction(&at);
    if (*at)
        return NOT_A_TIME;
    stamp->absolute = true;
    if (digits == 9 || digits == 10)
        stamp->time = (gint64)count * G_USEC_PER_SEC + fraction;
    else if (digits == 13)
        stamp->time = (gint64)count * 1000 + fraction / 1000;
    else if (digits == 16 || digits == 19)
        stamp->time = (gint64)(digits == 16 ? count : count / 1000);
    else if (count != 0)
        return NOT_A_TIME;
    return NULL;
}

/* 20261201, 2026120110, 202612011015, 20261201101500, 20261201T101500 */
static bool take_compact(const char **at, Civil *civil)
{
    take_number(at, 4, 4, &civil->year);
    take_number(at, 2, 2, &civil->month);
    take_number(at, 2, 2, &civil->day);
    if (!take(at, 'T') && !take(at, ' ') && !g_ascii_isdigit(**at))
        return true;
    if (!take_number(at, 2, 2, &civil->hour))
        return false;
    if (!**at)
        return true;
    take(at, ':');
    if (!take_number(at, 2, 2, &civil->minute))
        return false;
    return (!take(at, ':') && !g_ascii_isdigit(**at)) || take_number(at, 2, 2, &civil->second);
}

/* 2026-12-01, 2026/12/1 9:15, 2026-12-01T10:15:00 */
static bool take_separated(const char **at, Civil *civil)
{
    take_number(at, 4, 4, &civil->year);
    char separator = *(*at)++;
    if (!take_number(at, 1, 2, &civil->month) || !take(at, separator) ||
        !take_number(at, 1, 2, &civil->day))
        return false;
    if (!take(at, 'T') && !take(at, 't') && !take(at, ' '))
        return !**at;
    skip_spaces(at);
    return take_number(at, 1, 2, &civil->hour) && take(at, ':') &&
           take_number(at, 1, 2, &civil->minute) &&
           (!take(at, ':') || take_number(at, 1, 2, &civil->second));
}

/* Z, UTC, +08, +0800 or +08:00. Go and Java follow a number with the zone's name. */
static bool parse_offset(const char *at, GTimeSpan *offset)
{
    *offset = 0;
    if (!g_ascii_strcasecmp(at, "Z") || !strcmp(at, "UTC") || !strcmp(at, "GMT") ||
        g_str_has_prefix(at, "Z["))
        return true;
    int sign = take(&at, '-') ? -1 : take(&at, '+');
    int hours, minutes = 0;
    if (!sign || !take_number(&at, 2, 2, &hours))
        return false;
    if ((take(&at, ':') || g_ascii_isdigit(*at)) && !take_number(&at, 2, 2, &minutes))
        return false;
    *offset = sign * (hours * G_TIME_SPAN_HOUR + minutes * G_TIME_SPAN_MINUTE);
    return hours < 24 && minutes < 60 && (!*at || *at == ' ' || *at == '[');
}

static bool exists(Civil civil)
{
    return civil.year >= 1970 && civil.year <= 9998 &&
           g_date_valid_dmy((GDateDay)civil.day, civil.month, (GDateYear)civil.year) &&
           civil.hour < 24 && civil.minute < 60 && civil.second <= 60;
}

/* Schedulers write 2026120110 for an hour, which as an epoch is years away. The nearer counts. */
static bool is_date_and_hour(const char *text)
{
    Instant epoch = g_ascii_strtoll(text, NULL, 10) * G_USEC_PER_SEC, now = g_get_real_time();
    Civil civil = {0};
    return take_compact(&text, &civil) && exists(civil) &&
           ABS(civil_to_wall(civil) - now) < ABS(epoch - now);
}

const char *stamp_parse(const char *text, Stamp *stamp)
{
    *stamp = (Stamp){NO_TIME, false};
    size_t digits = 0;
    while (g_ascii_isdigit(text[digits]))
        digits++;
    bool separated = text[digits] == '-' || text[digits] == '/';
    bool compact = digits == 8 || digits == 12 || digits == 14;
    compact = compact || (digits == 10 && !text[digits] && is_date_and_hour(text));
    if (digits == 0)
        return NOT_A_TIME;
    if (digits <= 2 && (separated || (text[digits] == '.' && strchr(text + digits + 1, '.'))))
        return AMBIGUOUS;
    if (!compact && !(digits == 4 && separated))
        return parse_epoch(text, digits, stamp);

    Civil civil = {0};
    if (!(compact ? take_compact(&text, &civil) : take_separated(&text, &civil)))
        return NOT_A_TIME;
    int fraction = take_fraction(&text);
    skip_spaces(&text);
    GTimeSpan offset = 0;
    if (*text && !parse_offset(text, &offset))
        return NOT_A_TIME;
    if (civil.year <= 1 && civil.month <= 1 && civil.day <= 1)
        return NULL;
    if (!exists(civil))
        return NO_SUCH_TIME;
    *stamp = (Stamp){civil_to_wall(civil) + fraction - offset, *text != '\0'};
    return NULL;
}

WallTime stamp_wall(Stamp stamp, Zone *zone)
{
    return stamp.absolute ? zone_wall(zone, stamp.time) : stamp.time;
}

Instant stamp_instant(Stamp stamp, Zone *zone, Instant near)
{
    return stamp.absolute ? stamp.time : zone_instant(zone, stamp.time, near);
}
