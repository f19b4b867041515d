#include "store/sql.h"

#include "lib/report.h"

#include <string.h>

static void separate(GString *sql)
{
    if (sql->len && sql->str[sql->len - 1] != '(')
        g_string_append_c(sql, ',');
}

void sql_keyword(GString *sql, const char *keyword)
{
    separate(sql);
    g_string_append(sql, keyword);
}

/* Doubling is right for both kinds of quote, and for the backslash under db.c's sql_mode. */
static void append_quoted(GString *sql, const char *text, const char *quote_and_others)
{
    g_string_append_c(sql, *quote_and_others);
    for (;;) {
        size_t plain = strcspn(text, quote_and_others);
        g_string_append_len(sql, text, (gssize)plain);
        text += plain;
        if (!*text)
            break;
        g_string_append_c(sql, *text);
        g_string_append_c(sql, *text++);
    }
    g_string_append_c(sql, *quote_and_others);
}

void sql_text(GString *sql, const char *text)
{
    if (!text) {
        sql_keyword(sql, "NULL");
        return;
    }
    separate(sql);
    append_quoted(sql, text, "'\\");
}

void sql_number(GString *sql, gint64 number)
{
    if (number == NO_NUMBER) {
        sql_keyword(sql, "NULL");
        return;
    }
    /* printf would be a third of the cost of a row. */
    char digits[24];
    char *first = digits + sizeof digits;
    *--first = '\0';
    for (gint64 rest = ABS(number); rest || !*first; rest /= 10)
        *--first = (char)('0' + rest % 10);
    if (number < 0)
        *--first = '-';
    sql_keyword(sql, first);
}

void sql_datetime(GString *sql, WallTime wall)
{
    /* As the number 20261201101500, which the server reads faster than text. */
    Civil at = civil_from_wall(wall);
    gint64 date = (at.year * 100 + at.month) * 100 + at.day;
    sql_number(sql, wall == NO_TIME ? NO_NUMBER
                                    : ((date * 100 + at.hour) * 100 + at.minute) * 100 + at.second);
}

void sql_bytes(GString *sql, const char *bytes, size_t size)
{
    sql_keyword(sql, "X'");
    for (size_t i = 0; i < size; i++) {
        g_string_append_c(sql, "0123456789abcdef"[(guchar)bytes[i] >> 4]);
        g_string_append_c(sql, "0123456789abcdef"[bytes[i] & 0xF]);
    }
    g_string_append_c(sql, '\'');
}

char *sql_quote_text(const char *text)
{
    GString *sql = g_string_new(NULL);
    sql_text(sql, text);
    return g_string_free(sql, false);
}

char *sql_quote_name(const char *name)
{
    GString *sql = g_string_new(NULL);
    append_quoted(sql, name, "`");
    return g_string_free(sql, false);
}
