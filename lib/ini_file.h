/* The syntax of an INI file, as people save it on any system. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int line;
    const char *section; /* trimmed */
    const char *key;     /* trimmed and in lower case; NULL for the section's own line */
    const char *value;   /* all that follows the separator, trimmed: comments and quotes too */
} IniEntry;

typedef bool IniHandler(const IniEntry *entry, void *data, GError **error);

/* Stops at the first error, whose message then begins with the file and line. */
bool ini_file_read(const char *path, IniHandler *handler, void *data, GError **error);

/* A value without the comment after it or the quotes around it. The caller frees it. */
char *ini_plain_value(const char *value);
