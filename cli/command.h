/* What all commands share. Only cli/ picks exit codes. */
#pragma once

#include "lib/config.h"

enum {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

typedef struct Command Command;

struct Command {
    const char *name;
    const char *summary;
    int (*run)(const Command *command, char **arguments);
};

int command_subscribe(const Command *command, char **arguments);
int command_migrate(const Command *command, char **arguments);
int command_check(const Command *command, char **arguments);

/* Parses -c, --help and `options`, which may be NULL, and loads the configuration. */
Config *command_prepare(const Command *command, char **arguments, const GOptionEntry *options,
                        Secrets secrets, GError **error);

/* Prints the error and returns the exit code for it. */
int command_fail(const GError *error);

/* Prints `prefix` and `text` as one line of standard output that is safe for a terminal. */
void command_say(const char *prefix, const char *format, ...) G_GNUC_PRINTF(2, 3);
