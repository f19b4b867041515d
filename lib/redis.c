#include "lib/redis.h"

#include "lib/error.h"
#include "lib/socket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* hiredis moves all its unread bytes after every few replies, so it is fed little at a time. */
    FEED_SIZE = 8 * 1024,
};

struct Redis {
    int fd;
    redisReader *reader;
    GString *queued;
    char *received;
    size_t received_size;
    size_t fed_size;
};

static bool log_in(Redis *redis, const ServerConfig *server, gint64 deadline, GError **error)
{
    if (server->user)
        redis_queue(redis, "AUTH %s %s", server->user, server->password ? server->password : "");
    else if (server->password)
        redis_queue(redis, "AUTH %s", server->password);
    else
        return true;

    g_autoptr(GError) cause = NULL;
    g_autoptr(redisReply) reply = redis_reply(redis, deadline, &cause);
    if (reply)
        return true;
    if (error_is(cause, ERROR_LINK))
        return fail(error, ERROR_LINK, "%s", cause->message);
    /* A server that does not know AUTH quotes its arguments. */
    int shown = (int)strcspn(cause->message, "'`\"");
    fail(error, ERROR_FAILED, "login refused: %.*s", shown, cause->message);
    return server_hint_password(server, error);
}

Redis *redis_open(const RedisConfig *config, gint64 deadline, GError **error)
{
    int fd = socket_connect(&config->server, deadline, error);
    if (fd >= 0) {
        g_autoptr(Redis) redis = g_new(Redis, 1);
        *redis = (Redis){.fd = fd,
                         .reader = redisReaderCreate(),
                         .queued = g_string_new(NULL),
                         .received = g_malloc(REDIS_RECEIVE_SIZE)};
        if (log_in(redis, &config->server, deadline, error))
            return g_steal_pointer(&redis);
    }
    g_autofree char *address = server_address(&config->server);
    g_prefix_error(error, "cannot connect to %s: ", address);
    return NULL;
}

Redis *redis_open_db(const RedisConfig *config, gint64 deadline, GError **error)
{
    g_autoptr(Redis) redis = redis_open(config, deadline, error);
    if (!redis || config->db == 0)
        return g_steal_pointer(&redis);
    redis_queue(redis, "SELECT %d", (int)config->db);
    g_autoptr(redisReply) reply = redis_reply(redis, deadline, error);
    return reply ? g_steal_pointer(&redis) : NULL;
}

void redis_close(Redis *redis)
{
    close(redis->fd);
    redisReaderFree(redis->reader);
    g_string_free(redis->queued, true);
    g_free(redis->received);
    g_free(redis);
}

static void queue_formatted(Redis *redis, char *command, gssize size)
{
    g_assert(size > 0);
    g_string_append_len(redis->queued, command, size);
    redisFreeCommand(command);
}

void redis_queue(Redis *redis, const char *format, ...)
{
    char *command;
    va_list args;
    va_start(args, format);
    gssize size = redisvFormatCommand(&command, format, args);
    va_end(args);
    queue_formatted(redis, command, size);
}

void redis_queue_words(Redis *redis, const char **words, size_t count)
{
    char *command;
    gssize size = redisFormatCommandArgv(&command, (int)count, words, NULL);
    queue_formatted(redis, command, size);
}

bool redis_flush(Redis *redis, gint64 deadline, GError **error)
{
    bool sent = socket_send(redis->fd, redis->queued->str, redis->queued->len, deadline, error);
    g_string_truncate(redis->queued, 0);
    return sent;
}

bool redis_check(const redisReply *reply, GError **error)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return true;
    if (g_str_has_prefix(reply->str, "NOAUTH"))
        return fail(error, ERROR_FAILED, "the server wants a password; set it under [redis]");
    bool denied = strstr(reply->str, "NOPERM") || strstr(reply->str, "unknown command") ||
                  strstr(reply->str, "The user executing the script can't");
    bool full = strstr(reply->str, "OOM command not allowed");
    return fail(error, denied ? ERROR_DENIED : full ? ERROR_FULL : ERROR_FAILED, "%s", reply->str);
}

redisReply *redis_reply(Redis *redis, gint64 deadline, GError **error)
{
    if (!redis_flush(redis, deadline, error))
        return NULL;
    void *next;
    while (redis_next(redis, &next, error)) {
        g_autoptr(redisReply) reply = next;
        if (reply)
            return redis_check(reply, error) ? g_steal_pointer(&reply) : NULL;
        if (!socket_wait(redis->fd, POLLIN, deadline, error) || redis_receive(redis, error) < 0)
            break;
    }
    return NULL;
}

int redis_fd(const Redis *redis)
{
    return redis->fd;
}

gssize redis_receive(Redis *redis, GError **error)
{
    g_assert(redis->fed_size == redis->received_size);
    gssize size = recv(redis->fd, redis->received, REDIS_RECEIVE_SIZE, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (size <= 0) {
        fail(error, ERROR_LINK, "%s",
             size ? g_strerror(errno) : "the server closed the connection");
        return -1;
    }
    redis->received_size = (size_t)size;
    redis->fed_size = 0;
    return size;
}

bool redis_next(Redis *redis, void **reply, GError **error)
{
    while (redisReaderGetReply(redis->reader, reply) == REDIS_OK) {
        size_t size = MIN(redis->received_size - redis->fed_size, FEED_SIZE);
        if (*reply || !size)
            return true;
        redisReaderFeed(redis->reader, redis->received + redis->fed_size, size);
        redis->fed_size += size;
    }
    return fail(error, ERROR_LINK, "the answer is not Redis's: %s", redis->reader->errstr);
}

void redis_set_reply_functions(Redis *redis, const redisReplyObjectFunctions *functions, void *data)
{
    redis->reader->fn = (redisReplyObjectFunctions *)functions;
    redis->reader->privdata = data;
}
