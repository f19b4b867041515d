#include "subscriber/marks.h"

#include "lib/error.h"

#include <inttypes.h>
#include <string.h>

extern const char LUA_MARK[];

void marks_queue(Redis *redis, char *const *channels, gint64 id, bool joining)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup("EVAL"));
    g_ptr_array_add(words, g_strdup(LUA_MARK));
    g_ptr_array_add(words, g_strdup("0"));
    g_ptr_array_add(words, g_strdup_printf("%" PRId64, id));
    g_ptr_array_add(words, g_strdup(joining ? "1" : "0"));
    for (; *channels; channels++)
        g_ptr_array_add(words, g_strconcat(MARK_CHANNEL_PREFIX, *channels, NULL));
    redis_queue_words(redis, (const char **)words->pdata, words->len);
}

Instant marks_read_reply(const redisReply *reply, GError **error)
{
    Instant time = NO_TIME;
    if (redis_check(reply, error) &&
        (reply->type != REDIS_REPLY_STRING ||
         !g_ascii_string_to_signed(reply->str, 10, 1, G_MAXINT64, &time, NULL)))
        fail(error, ERROR_FAILED, "the answer to a mark is not a time");
    return time;
}

bool mark_parse(const char *bytes, size_t size, Mark *mark, bool *joining)
{
    g_autofree char *text = g_strndup(bytes, MIN(size, 100));
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    gint64 index;
    if (g_strv_length(words) < 4 ||
        !g_ascii_string_to_signed(words[0], 10, 1, G_MAXINT64 / 2000, &mark->time, NULL) ||
        !g_ascii_string_to_signed(words[1], 10, 0, G_MAXINT64 / 2, &mark->id, NULL) ||
        !g_ascii_string_to_signed(words[2], 10, 0, G_MAXINT32, &index, NULL))
        return false;
    mark->id += index;
    *joining = strcmp(words[3], "1") == 0;
    return true;
}

/* Returns the number of commands. One SUBSCRIBE for each channel keeps EXEC's reply regular. */
static size_t queue_join(Redis *redis, char *const *channels, gint64 id)
{
    size_t commands = 1;
    marks_queue(redis, channels, id, true);
    for (; *channels; channels++, commands += 2) {
        redis_queue(redis, "SUBSCRIBE " MARK_CHANNEL_PREFIX "%s", *channels);
        redis_queue(redis, "SUBSCRIBE %s", *channels);
    }
    return commands;
}

/* Reads `count` replies. Returns the one at index `wanted`, or the first error. */
static redisReply *read_replies(Redis *redis, size_t count, size_t wanted, gint64 deadline,
                                GError **error)
{
    g_autoptr(redisReply) kept = NULL;
    for (size_t i = 0; i < count && !error_is(*error, ERROR_LINK); i++) {
        g_autoptr(redisReply) reply = redis_reply(redis, deadline, *error ? NULL : error);
        if (i == wanted)
            kept = g_steal_pointer(&reply);
    }
    return *error ? NULL : g_steal_pointer(&kept);
}

static Instant join_in_transaction(Redis *redis, char *const *channels, gint64 id, gint64 deadline,
                                   GError **error)
{
    redis_queue(redis, "MULTI");
    size_t commands = queue_join(redis, channels, id);
    redis_queue(redis, "EXEC");
    g_autoptr(redisReply) results =
        read_replies(redis, commands + 2, commands + 1, deadline, error);
    if (!results)
        return NO_TIME;
    if (results->type != REDIS_REPLY_ARRAY || results->elements != commands) {
        fail(error, ERROR_FAILED, "the answer to EXEC is not a list of results");
        return NO_TIME;
    }
    for (size_t i = 1; i < commands; i++)
        if (!redis_check(results->element[i], error))
            return NO_TIME;
    return marks_read_reply(results->element[0], error);
}

Instant marks_join(Redis *redis, char *const *channels, gint64 id, gint64 deadline, GError **error)
{
    Instant time = join_in_transaction(redis, channels, id, deadline, error);
    if (error_is(*error, ERROR_FULL)) {
        /* At maxmemory Redis refuses transactions but still publishes. It runs the commands of one
         * packet together, which is nearly as good. */
        g_clear_error(error);
        size_t commands = queue_join(redis, channels, id);
        g_autoptr(redisReply) reply = read_replies(redis, commands, 0, deadline, error);
        time = reply ? marks_read_reply(reply, error) : NO_TIME;
    }
    if (error_is(*error, ERROR_DENIED))
        fail_hint(error, "allow MULTI, EXEC, EVAL, TIME, PUBLISH and the channels "
                         "&" MARK_CHANNEL_PREFIX "*, or set [redis] passive = yes");
    else if (*error && strstr((*error)->message, "READONLY"))
        fail_hint(error, "connect to the master, or set [redis] passive = yes");
    return time;
}
