/* `statusbridge flush` */
#include "cli/command.h"
#include "reporter/courier.h"

int command_flush(const Command *command, char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = command_prepare(command, arguments, NULL, PART_REDIS, &error);
    if (!config)
        return command_fail(error);
    size_t sent = 0;
    g_autofree char *warning = NULL;
    bool done = courier_flush(config, &sent, &warning, &error);
    if (sent)
        command_say("", "Sent %zu report%s.", sent, sent == 1 ? "" : "s");
    if (warning)
        command_complain(warning);
    return done ? EXIT_OK : command_fail(error);
}
