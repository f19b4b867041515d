/* inih splits long lines, cuts section names at 49 bytes, joins indented lines and takes a
 * password's " ;" for a comment, and only Debian's build can be told otherwise. So it is handed
 * each setting up to its separator, and the section and the value are taken from the whole line. */
#include "lib/ini_file.h"

#include "lib/error.h"
#include "lib/text.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_LINE = 16384,
};

typedef struct {
    FILE *file;
    IniHandler *handler;
    void *data;
    IniEntry entry;
    char *section;
    GString *line;
    GError *error;
} Reader;

static bool read_line(Reader *reader)
{
    g_string_truncate(reader->line, 0);
    reader->entry.line++;
    int byte;
    while ((byte = getc(reader->file)) != EOF && byte != '\n' && byte != '\r') {
        if (reader->line->len == LONGEST_LINE)
            return fail(&reader->error, ERROR_USAGE, "the line is longer than %d bytes",
                        LONGEST_LINE);
        g_string_append_c(reader->line, (char)byte);
    }
    int next = byte == '\r' ? getc(reader->file) : '\n';
    if (next != '\n')
        ungetc(next, reader->file);
    if (ferror(reader->file))
        return fail(&reader->error, ERROR_USAGE, "%s", g_strerror(errno));
    if (g_str_has_prefix(reader->line->str, "\xEF\xBB\xBF"))
        g_string_erase(reader->line, 0, 3);
    return byte != EOF || reader->line->len;
}

static bool is_comment(const char *text)
{
    text += strspn(text, " \t");
    return *text == ';' || *text == '#' || *text == '\0';
}

static bool enter_section(Reader *reader, char *text)
{
    char *close = strchr(text, ']');
    while (close && !is_comment(close + 1))
        close = strchr(close + 1, ']');
    if (!close)
        return fail(&reader->error, ERROR_USAGE, "a section's line must end with ]");
    *close = '\0';
    g_free(reader->section);
    reader->entry.section = reader->section = g_strdup(text_trim(text + 1));
    reader->entry.key = reader->entry.value = NULL;
    return reader->handler(&reader->entry, reader->data, &reader->error);
}

/* Errors never quote the line: it may hold a password. */
static char *next_setting(char *out, int size, void *data)
{
    Reader *reader = data;
    while (!reader->error && read_line(reader)) {
        if (is_comment(reader->line->str) && strlen(reader->line->str) == reader->line->len)
            continue;
        if (!g_utf8_validate_len(reader->line->str, reader->line->len, NULL)) {
            fail(&reader->error, ERROR_USAGE, "the line is not UTF-8; save the file as UTF-8");
            break;
        }
        char *text = text_trim(reader->line->str);
        if (is_comment(text) || (*text == '[' && enter_section(reader, text)) || reader->error)
            continue;
        int key_size = (int)strcspn(text, "=: \t");
        int separator = key_size + (int)strspn(text + key_size, " \t");
        if (!key_size || key_size + 2 > size ||
            (text[separator] != '=' && text[separator] != ':')) {
            fail(&reader->error, ERROR_USAGE, "expected `key = value`, a [section] or a comment");
            break;
        }
        reader->entry.value = text_trim(text + separator + 1);
        snprintf(out, (size_t)size, "%.*s=", key_size, text);
        return out;
    }
    return NULL;
}

static int on_setting(void *data, const char *section G_GNUC_UNUSED, const char *key,
                      const char *value G_GNUC_UNUSED)
{
    Reader *reader = data;
    g_autofree char *lower = g_ascii_strdown(key, -1);
    reader->entry.key = lower;
    if (!reader->section)
        return fail(&reader->error, ERROR_USAGE, "`%s` stands before any [section]", lower);
    return reader->handler(&reader->entry, reader->data, &reader->error);
}

bool ini_file_read(const char *path, IniHandler *handler, void *data, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, ERROR_USAGE, "%s: %s", path, g_strerror(errno));
    g_autoptr(GString) line = g_string_new(NULL);
    Reader reader = {.file = file, .handler = handler, .data = data, .line = line};
    ini_parse_stream(next_setting, &reader, on_setting, &reader);
    fclose(file);
    g_free(reader.section);
    if (!reader.error)
        return true;
    g_propagate_prefixed_error(error, reader.error, "%s:%d: ", path, reader.entry.line);
    return false;
}

char *ini_plain_value(const char *value)
{
    const char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (close && is_comment(close + 1))
        return g_strndup(value + 1, (size_t)(close - value - 1));
    const char *end = value;
    while (*end && !((*end == ';' || *end == '#') && (end == value || g_ascii_isspace(end[-1]))))
        end++;
    return g_strchomp(g_strndup(value, (size_t)(end - value)));
}
