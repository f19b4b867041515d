#include "cli/command.h"

#include "lib/error.h"
#include "lib/log.h"
#include "lib/text.h"

#include <stdio.h>

static void take_operands(Call *call, char *const *rest, bool runs_command)
{
    /* GLib leaves the "--" in if an option-like word follows it. */
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    for (bool separated = false; *rest; rest++) {
        if (separated || !g_str_equal(*rest, "--"))
            g_strv_builder_add(operands, *rest);
        separated = separated || runs_command || g_str_equal(*rest, "--");
    }
    call->operands = g_strv_builder_end(operands);
}

bool command_parse(const Command *command, char **arguments, const GOptionEntry *options,
                   Call *call, GError **error)
{
    const GOptionEntry common[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &call->config_path,
         "The INI file; else $STATUSBRIDGE_CONFIG, else /etc/statusbridge/statusbridge.ini",
         "FILE"},
        {0},
    };
    g_autofree char *name = g_strconcat("statusbridge ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    /* The words after a command to run are its own. */
    bool runs_command = command->most_operands == G_MAXUINT;
    g_option_context_set_strict_posix(context, runs_command);
    g_option_context_set_summary(context, command->summary);
    g_option_context_add_main_entries(context, common, NULL);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);

    g_auto(GStrv) rest = g_strdupv(arguments);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &rest, &cause))
        return fail(error, ERROR_USAGE, "%s; see `%s --help`", cause->message, name);
    take_operands(call, rest + 1, runs_command);
    guint count = g_strv_length(call->operands);
    if (count > command->most_operands)
        return fail(error, ERROR_USAGE, "unexpected argument `%s`; see `%s --help`",
                    call->operands[command->most_operands], name);
    return count >= command->fewest_operands ||
           fail(error, ERROR_USAGE, "too few arguments: %s [OPTION...] %s", name,
                command->operands);
}

void call_clear(Call *call)
{
    g_free(call->config_path);
    g_strfreev(call->operands);
}

Config *command_prepare(const Command *command, char **arguments, const GOptionEntry *options,
                        Parts parts, GError **error)
{
    g_auto(Call) call = {0};
    if (!command_parse(command, arguments, options, &call, error))
        return NULL;
    return config_load(call.config_path, parts, error);
}

static void print_line(FILE *stream, const char *prefix, const char *text)
{
    g_autoptr(GString) line = g_string_new(prefix);
    text_append_printable(line, text);
    fprintf(stream, "%s\n", line->str);
    fflush(stream);
}

void command_complain(const char *line)
{
    print_line(stderr, "statusbridge: ", line);
}

int command_fail(const GError *error)
{
    if (log_goes_to_journal())
        log_error("%s", error->message);
    else
        command_complain(error->message);
    return error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILED;
}

void command_say(const char *prefix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    print_line(stdout, prefix, text);
}
