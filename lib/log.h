/* One line per event on standard error. Any thread may call. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The values are syslog's, which journald reads. */
typedef enum {
    LEVEL_ERROR = 3,
    LEVEL_WARNING = 4,
    LEVEL_INFO = 6,
} LogLevel;

bool log_goes_to_journal(void);

/* Lines that share a `format` share a rate limit. Control characters are escaped. */
void log_line(LogLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
