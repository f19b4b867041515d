/* The settings: defaults, then the INI file, then the environment. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Text that is not set is NULL. */
typedef struct {
    char *host;
    gint64 port;
    char *socket;
    char *user;
    char *password;
    char *password_file;
} ServerConfig;

typedef struct {
    ServerConfig server;
    gint64 db;
    char **channels;
    char *stream;
    bool passive;
} RedisConfig;

typedef struct {
    ServerConfig server;
    char *database;
    char *table;
} MysqlConfig;

typedef struct {
    char *state_dir;
    char *timezone;
    bool history;
    GTimeSpan history_keep;
    gint64 spool_limit;
} BridgeConfig;

typedef struct {
    char *outbox_dir;
    gint64 outbox_limit;
    gint64 stream_limit;
    GTimeSpan heartbeat;
} ReporterConfig;

/* Never changed once loaded, so threads may share it. */
typedef struct {
    char *path; /* NULL if no file was read */
    RedisConfig redis;
    MysqlConfig mysql;
    BridgeConfig bridge;
    ReporterConfig reporter;
} Config;

#define CONFIG_FILE "/etc/statusbridge/statusbridge.ini"

/* What a command uses. It must not fail for a password or a server that it has no use for. */
typedef enum {
    PART_REDIS = 1 << 0, /* its password file */
    PART_MYSQL = 1 << 1, /* its password file, and all of [mysql] and [bridge] */
    PART_ALL = PART_REDIS | PART_MYSQL,
} Parts;

/* `path`, else $STATUSBRIDGE_CONFIG, else the system's file if there is one, else NULL. */
const char *config_find(const char *path);

/* Reads the file that config_find gives for `path`. */
Config *config_load(const char *path, Parts parts, GError **error);
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* Whether every key of a fixed section has the same value in both. */
bool config_section_equal(const Config *a, const Config *b, const char *section);

/* "db/name", by which a report says where it is stored. The caller frees it. */
char *stream_address(const RedisConfig *redis);

/* "host:port" or the socket's path. The caller frees it. */
char *server_address(const ServerConfig *server);

/* Adds advice to the error of a refused login, if the password looks as if it took in quotes or
 * a comment. Returns false. */
bool server_hint_password(const ServerConfig *server, GError **error);
