/* The table of keys, which drives defaults, parsing, ranges and overrides. */
#pragma once

#include "lib/config.h"

typedef enum {
    KEY_TEXT,
    KEY_HOST,
    KEY_SECRET, /* taken whole, and never shown */
    KEY_PATH,   /* relative to the file that names it */
    KEY_NAME,   /* of a database, table or stream */
    KEY_ZONE,
    KEY_LIST,
    KEY_SWITCH,
    KEY_NUMBER,
    KEY_DURATION,
    KEY_SIZE,
} KeyKind;

typedef struct {
    const char *section;
    const char *name;
    KeyKind kind;
    size_t offset;
    const char *fallback;     /* NULL: the key may be empty */
    const char *least, *most; /* written as the key's values are */
} ConfigKey;

/* Ends with a row of zeros. */
extern const ConfigKey CONFIG_KEYS[];

/* `folder` is what a relative path starts from; NULL for the working directory. */
bool config_key_set(const ConfigKey *key, void *settings, const char *text, const char *folder,
                    GError **error);
void config_key_clear(const ConfigKey *key, void *settings);
bool config_key_equal(const ConfigKey *key, const void *a, const void *b);
