#include "subscriber/stream_probe.h"

#include "lib/error.h"
#include "lib/redis.h"

#include <string.h>

/* NULL if the server will not say, as managed ones do not. */
static char *read_setting(Redis *redis, const char *name, gint64 deadline)
{
    redis_queue(redis, "CONFIG GET %s", name);
    g_autoptr(redisReply) reply = redis_reply(redis, deadline, NULL);
    return reply && reply->elements == 2 ? g_strdup(reply->element[1]->str) : NULL;
}

static char *describe_durability(Redis *redis, gint64 deadline)
{
    g_autofree char *log = read_setting(redis, "appendonly", deadline);
    g_autofree char *snapshots = read_setting(redis, "save", deadline);
    g_autofree char *policy = read_setting(redis, "maxmemory-policy", deadline);
    if (!log || !snapshots || !policy)
        return g_strdup("the server does not say what its persistence is");
    const char *loss =
        strcmp(log, "yes") == 0
            ? "its persistence is an append-only file, so waiting reports survive a restart"
        : *snapshots ? "its persistence is snapshots only, so a crash loses waiting reports since "
                       "the last one (see appendonly)"
                     : "it has no persistence, so a restart loses waiting reports (see appendonly)";
    return g_strconcat(
        loss,
        g_str_has_prefix(policy, "allkeys") ? ", and its maxmemory-policy can evict them" : "",
        NULL);
}

char *stream_probe(const RedisConfig *config, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + 4 * G_TIME_SPAN_SECOND;
    g_autoptr(Redis) redis = redis_open_db(config, deadline, error);
    if (!redis)
        return NULL;
    redis_queue(redis, "XREAD COUNT 1 STREAMS %s 0", config->stream);
    g_autoptr(redisReply) reply = redis_reply(redis, deadline, error);
    if (reply)
        return describe_durability(redis, deadline);
    g_prefix_error(error, "cannot read the stream %s: ", config->stream);
    if (error_is(*error, ERROR_DENIED))
        fail_hint(error, "allow +xread +xtrim +xinfo +exists +hmget +hset ~%s*", config->stream);
    return NULL;
}
