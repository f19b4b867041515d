#include "cli/command.h"

#include "lib/error.h"
#include "lib/log.h"
#include "lib/text.h"

#include <stdio.h>

Config *command_prepare(const Command *command, char **arguments, const GOptionEntry *options,
                        Secrets secrets, GError **error)
{
    g_autofree char *path = NULL;
    const GOptionEntry common[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &path,
         "The INI file; else $STATUSBRIDGE_CONFIG, else /etc/statusbridge/statusbridge.ini",
         "FILE"},
        {0},
    };
    g_autofree char *name = g_strconcat("statusbridge ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, command->summary);
    g_option_context_add_main_entries(context, common, NULL);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);

    g_auto(GStrv) rest = g_strdupv(arguments);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &rest, &cause))
        fail(error, ERROR_USAGE, "%s; see `%s --help`", cause->message, name);
    else if (rest[1])
        fail(error, ERROR_USAGE, "unexpected argument `%s`; see `%s --help`", rest[1], name);
    else
        return config_load(path, secrets, error);
    return NULL;
}

static void print_line(FILE *stream, const char *prefix, const char *text)
{
    g_autoptr(GString) line = g_string_new(prefix);
    text_append_printable(line, text);
    fprintf(stream, "%s\n", line->str);
    fflush(stream);
}

int command_fail(const GError *error)
{
    if (log_goes_to_journal())
        log_error("%s", error->message);
    else
        print_line(stderr, "statusbridge: ", error->message);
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
