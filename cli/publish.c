/* `statusbridge publish` */
#include "cli/command.h"
#include "cli/subject.h"
#include "lib/error.h"
#include "reporter/courier.h"

#include <string.h>

#define PATIENCE (1500 * G_TIME_SPAN_MILLISECOND)

enum {
    ID,
    NAME,
    SCHEDULE_TIME,
    PLATFORM,
    STATUS,
    TIME_KEY,
};

static bool read_operands(Report *report, char *const *operands, GError **error)
{
    report->script_id = operands[ID];
    report->script_name = operands[NAME];
    report->schedule_text = operands[SCHEDULE_TIME];
    report->platform = operands[PLATFORM];
    report->status = operands[STATUS];
    if (!report->status[strspn(report->status, " \t\r\n")])
        return fail(error, ERROR_USAGE, "STATUS is empty");

    /* A script saved on Windows ends its last argument with a carriage return. */
    const char *key = operands[TIME_KEY] ? g_strstrip(operands[TIME_KEY]) : "";
    if (g_ascii_strcasecmp(key, "start_time") == 0)
        report->start_time = g_get_real_time();
    else if (g_ascii_strcasecmp(key, "finish_time") == 0)
        report->finish_time = g_get_real_time();
    else if (*key)
        return fail(error, ERROR_USAGE, "TIME_KEY is start_time or finish_time, not `%s`", key);
    return true;
}

int command_publish(const Command *command, char **arguments)
{
    g_autofree char *run_id = NULL, *step = NULL, *host = NULL;
    g_autofree char *exit_code = NULL, *attempt = NULL, *output = NULL;
    const GOptionEntry options[] = {
        TEXT_OPTION("run-id", &run_id, "Ties this report to the others of its run", "ID"),
        TEXT_OPTION("step", &step, "Which of several commands under one id this is", "NAME"),
        TEXT_OPTION("host", &host, "Else this machine's name", "NAME"),
        TEXT_OPTION("exit-code", &exit_code, "How the run ended", "N"),
        TEXT_OPTION("attempt", &attempt, "Which try this is", "N"),
        TEXT_OPTION("output", &output, "What to store as the run's output", "TEXT"),
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_auto(Call) call = {0};
    if (!command_parse(command, arguments, options, &call, &error))
        return command_fail(error);
    Report report = {.run_id = run_id, .step = step, .host = host, .output = output};
    if (!read_operands(&report, call.operands, &error) ||
        !subject_complete(&report, "ID", exit_code, attempt, &error))
        return command_fail(error);

    Courier *courier = courier_start(call.config_path);
    courier_send(courier, &report);
    g_autofree char *trouble = NULL;
    Delivery fate = courier_finish(courier, PATIENCE, &trouble);
    if (trouble)
        command_complain(trouble);
    return fate == DELIVERY_LOST ? EXIT_FAILED : EXIT_OK;
}
