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
    char **channels;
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

/* Never changed once loaded, so threads may share it. */
typedef struct {
    char *path; /* NULL if no file was read */
    RedisConfig redis;
    MysqlConfig mysql;
    BridgeConfig bridge;
} Config;

/* Which password files to read: a command must not need a secret that it does not use. */
typedef enum {
    SECRET_REDIS = 1 << 0,
    SECRET_MYSQL = 1 << 1,
} Secrets;

/* Without a `path`, reads $STATUSBRIDGE_CONFIG, or else the system's file if there is one. */
Config *config_load(const char *path, Secrets secrets, GError **error);
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* Whether every key of a fixed section has the same value in both. */
bool config_section_equal(const Config *a, const Config *b, const char *section);

/* "host:port" or the socket's path. The caller frees it. */
char *server_address(const ServerConfig *server);

/* Adds advice to the error of a refused login, if the password looks as if it took in quotes or
 * a comment. Returns false. */
bool server_hint_password(const ServerConfig *server, GError **error);
