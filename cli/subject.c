#include "cli/subject.h"

#include "lib/error.h"
#include "lib/text.h"

static bool parse_number(const char *option, const char *text, gint64 *number, GError **error)
{
    *number = NO_NUMBER;
    return !text || g_ascii_string_to_signed(text, 10, G_MININT32, G_MAXUINT32, number, NULL) ||
           fail(error, ERROR_USAGE, "%s `%s` is not a whole number", option, text);
}

bool subject_complete(Report *report, const char *id_name, const char *exit_code,
                      const char *attempt, GError **error)
{
    g_autofree char *id = g_strdup(report->script_id ? report->script_id : "");
    glong length = g_utf8_validate(id, -1, NULL) ? g_utf8_strlen(text_trim(id), -1) : 0;
    if (length == 0 || length > REPORT_ID_LENGTH)
        return fail(error, ERROR_USAGE, "%s must be 1 to %d characters of UTF-8", id_name,
                    REPORT_ID_LENGTH);
    if (!report->host)
        report->host = g_get_host_name();
    return parse_number("--exit-code", exit_code, &report->exit_code, error) &&
           parse_number("--attempt", attempt, &report->attempt, error);
}
