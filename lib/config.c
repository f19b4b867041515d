#include "lib/config.h"

#include "lib/config_keys.h"
#include "lib/error.h"
#include "lib/ini_file.h"
#include "lib/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Config *config;
    Parts parts;
    const char *folder;
    GHashTable *lines; /* ConfigKey to the line that set it */
} Loader;

static bool is_used(const char *section, Parts parts)
{
    return (parts & PART_MYSQL) ||
           (strcmp(section, "mysql") != 0 && strcmp(section, "bridge") != 0);
}

static bool check_section(const char *section, GError **error)
{
    const ConfigKey *nearest = CONFIG_KEYS;
    for (const ConfigKey *key = CONFIG_KEYS; key->name; key++)
        if (text_distance(section, key->section) < text_distance(section, nearest->section))
            nearest = key;
    return strcmp(section, nearest->section) == 0 ||
           fail(error, ERROR_USAGE, "unknown section [%s]; the nearest is [%s]", section,
                nearest->section);
}

/* Lower is nearer. A key in the wrong section loses to a slip of two letters in the right one. */
static size_t remoteness(const ConfigKey *key, const char *section, const char *name)
{
    bool abridged = strlen(name) >= 3 && (strstr(key->name, name) || strstr(name, key->name));
    size_t distance = text_distance(name, key->name);
    return (abridged ? MIN(distance, 2) : distance) * 2 + (strcmp(section, key->section) ? 5 : 0);
}

static const ConfigKey *find_key(const char *section, const char *name, GError **error)
{
    const ConfigKey *nearest = CONFIG_KEYS;
    for (const ConfigKey *key = nearest + 1; key->name; key++)
        if (remoteness(key, section, name) < remoteness(nearest, section, name))
            nearest = key;
    if (remoteness(nearest, section, name) == 0)
        return nearest;
    /* What looks like no key may be a password that has slipped onto a line of its own. */
    if (strlen(name) > 24 || strpbrk(name, "0123456789+/"))
        name = "...";
    fail(error, ERROR_USAGE, "unknown key `%s` in [%s]; the nearest is `%s` in [%s]", name, section,
         nearest->name, nearest->section);
    return NULL;
}

static bool on_entry(const IniEntry *entry, void *data, GError **error)
{
    Loader *loader = data;
    g_autofree char *section = g_ascii_strdown(entry->section, -1);
    if (!entry->key)
        return check_section(section, error);
    if (!is_used(section, loader->parts))
        return true;
    const ConfigKey *key = find_key(section, entry->key, error);
    if (!key)
        return false;
    int earlier = GPOINTER_TO_INT(g_hash_table_lookup(loader->lines, key));
    if (earlier)
        return fail(error, ERROR_USAGE, "`%s` is repeated; line %d sets it too", key->name,
                    earlier);
    g_hash_table_insert(loader->lines, (void *)key, GINT_TO_POINTER(entry->line));

    g_autofree char *plain = ini_plain_value(entry->value);
    if (config_key_set(key, loader->config, key->kind == KEY_SECRET ? entry->value : plain,
                       loader->folder, error))
        return true;
    g_prefix_error(error, "%s: ", key->name);
    return false;
}

static bool apply_environment(Config *config, Parts parts, GError **error)
{
    for (const ConfigKey *key = CONFIG_KEYS; key->name; key++) {
        g_autofree char *lower = g_strdup_printf("statusbridge_%s_%s", key->section, key->name);
        g_autofree char *variable = g_ascii_strup(lower, -1);
        const char *text = g_getenv(variable);
        if (text && is_used(key->section, parts) &&
            !config_key_set(key, config, text, NULL, error)) {
            g_prefix_error(error, "%s: ", variable);
            return false;
        }
    }
    return true;
}

/* A relative name is a systemd credential if there is one, and else lies beside the INI file. */
static bool read_password(ServerConfig *server, const char *section, const char *folder,
                          GError **error)
{
    if (!server->password_file)
        return true;
    if (server->password)
        return fail(error, ERROR_USAGE, "[%s] has both password and password_file", section);
    const char *credentials = g_getenv("CREDENTIALS_DIRECTORY");
    g_autofree char *beside = g_canonicalize_filename(server->password_file, folder);
    g_autofree char *credential = g_canonicalize_filename(server->password_file, credentials);
    bool use_credential = credentials && g_file_test(credential, G_FILE_TEST_EXISTS);

    g_autoptr(GError) cause = NULL;
    size_t size;
    if (!g_file_get_contents(use_credential ? credential : beside, &server->password, &size,
                             &cause))
        return fail(error, ERROR_USAGE, "[%s] password_file: %s", section, cause->message);
    while (size && strchr("\r\n", server->password[size - 1]))
        server->password[--size] = '\0';
    return true;
}

static bool read_all(Config *config, Parts parts, GError **error)
{
    g_autofree char *file = config->path ? g_canonicalize_filename(config->path, NULL) : NULL;
    g_autofree char *folder = file ? g_path_get_dirname(file) : NULL;
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    Loader loader = {config, parts, folder, lines};
    return (!file || ini_file_read(config->path, on_entry, &loader, error)) &&
           apply_environment(config, parts, error) &&
           (!(parts & PART_REDIS) ||
            read_password(&config->redis.server, "redis", folder, error)) &&
           (!(parts & PART_MYSQL) || read_password(&config->mysql.server, "mysql", folder, error));
}

const char *config_find(const char *path)
{
    if (!path)
        path = g_getenv("STATUSBRIDGE_CONFIG");
    if (path && *path)
        return path;
    /* A file that this user cannot see is not the same as none. */
    return access(CONFIG_FILE, F_OK) == 0 || errno != ENOENT ? CONFIG_FILE : NULL;
}

Config *config_load(const char *path, Parts parts, GError **error)
{
    g_autoptr(Config) config = g_atomic_rc_box_new0(Config);
    config->path = g_strdup(config_find(path));
    for (const ConfigKey *key = CONFIG_KEYS; key->name; key++)
        if (key->fallback && !config_key_set(key, config, key->fallback, NULL, error))
            return NULL;
    if (!read_all(config, parts, error))
        return NULL;
    /* So that set-ups with different channels share no stream either. */
    if (!config->redis.stream)
        config->redis.stream = g_strconcat(config->redis.channels[0], ":stream", NULL);
    return g_steal_pointer(&config);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

static void clear(void *data)
{
    Config *config = data;
    for (const ConfigKey *key = CONFIG_KEYS; key->name; key++)
        config_key_clear(key, config);
    g_free(config->path);
}

void config_unref(Config *config)
{
    g_atomic_rc_box_release_full(config, clear);
}

bool config_section_equal(const Config *a, const Config *b, const char *section)
{
    for (const ConfigKey *key = CONFIG_KEYS; key->name; key++)
        if (strcmp(key->section, section) == 0 && !config_key_equal(key, a, b))
            return false;
    return true;
}

char *stream_address(const RedisConfig *redis)
{
    return g_strdup_printf("%d/%s", (int)redis->db, redis->stream);
}

char *server_address(const ServerConfig *server)
{
    if (server->socket)
        return g_strdup(server->socket);
    return g_strdup_printf(strchr(server->host, ':') ? "[%s]:%d" : "%s:%d", server->host,
                           (int)server->port);
}

bool server_hint_password(const ServerConfig *server, GError **error)
{
    g_autofree char *plain = server->password ? ini_plain_value(server->password) : NULL;
    if (g_strcmp0(plain, server->password) != 0)
        fail_hint(error, "quotes around a password, or a comment after it, count as part of it");
    return false;
}
