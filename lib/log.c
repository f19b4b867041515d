#include "lib/log.h"

#include "lib/text.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINES_PER_MINUTE = 20,
};

typedef struct {
    gint64 began;
    unsigned lines;
    unsigned held_back;
} Allowance;

/* Returns -1 to hold the line back, or else how many like it were held back before. */
static long admit(const char *format)
{
    static GMutex lock;
    static GHashTable *allowances;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!allowances)
        allowances = g_hash_table_new(NULL, NULL);
    Allowance *allowance = g_hash_table_lookup(allowances, format);
    if (!allowance) {
        allowance = g_new0(Allowance, 1);
        g_hash_table_insert(allowances, (char *)format, allowance);
    }

    gint64 now = g_get_monotonic_time();
    if (now - allowance->began >= G_TIME_SPAN_MINUTE) {
        long held_back = allowance->held_back;
        *allowance = (Allowance){.began = now, .lines = 1};
        return held_back;
    }
    if (allowance->lines++ < LINES_PER_MINUTE)
        return 0;
    allowance->held_back++;
    return -1;
}

/* systemd names its stream, since a child may inherit the variable and have another. */
bool log_goes_to_journal(void)
{
    const char *journal = g_getenv("JOURNAL_STREAM");
    struct stat stream;
    if (!journal || fstat(STDERR_FILENO, &stream) != 0)
        return false;
    g_autofree char *name =
        g_strdup_printf("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return g_str_equal(journal, name);
}

static void append_prefix(GString *line, LogLevel level)
{
    if (log_goes_to_journal()) {
        g_string_append_printf(line, "<%d>", level);
        return;
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%F %T");
    const char *name = level == LEVEL_ERROR ? "error" : level == LEVEL_WARNING ? "warning" : "info";
    g_string_append_printf(line, "%s %s: ", stamp, name);
}

void log_line(LogLevel level, const char *format, ...)
{
    long held_back = admit(format);
    if (held_back < 0)
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    g_autoptr(GString) line = g_string_new(NULL);
    append_prefix(line, level);
    text_append_printable(line, message);
    if (held_back)
        g_string_append_printf(line, " (%ld more like this were not logged)", held_back);
    g_string_append_c(line, '\n');
    fputs(line->str, stderr);
}
