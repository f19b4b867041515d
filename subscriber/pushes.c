#include "subscriber/pushes.h"

#include <string.h>

#if HIREDIS_MAJOR >= 1
typedef size_t ElementCount;
#else
typedef int ElementCount;
#endif

/* hiredis only needs these to return something other than NULL. */

static void *on_string(const redisReadTask *task, char *bytes, size_t size)
{
    Pushes *pushes = task->privdata;
    if (!task->parent)
        return pushes;
    if (task->idx == 0)
        pushes->in_message = size == 7 && memcmp(bytes, "message", 7) == 0;
    else if (pushes->in_message && task->idx == 2)
        pushes->on_message(pushes->data, pushes->channel, bytes, size);
    else if (size != pushes->channel->len || memcmp(bytes, pushes->channel->str, size) != 0)
        g_string_append_len(g_string_truncate(pushes->channel, 0), bytes, (gssize)size);
    return pushes;
}

static void *on_array(const redisReadTask *task, ElementCount count G_GNUC_UNUSED)
{
    return task->privdata;
}

static void *on_integer(const redisReadTask *task, long long number G_GNUC_UNUSED)
{
    return task->privdata;
}

static void *on_nil(const redisReadTask *task)
{
    return task->privdata;
}

void pushes_attach(Pushes *pushes, Redis *redis)
{
    static const redisReplyObjectFunctions FUNCTIONS = {
        .createString = on_string,
        .createArray = on_array,
        .createInteger = on_integer,
        .createNil = on_nil,
    };
    pushes->channel = g_string_new(NULL);
    redis_set_reply_functions(redis, &FUNCTIONS, pushes);
}

bool pushes_drain(Pushes *pushes, Redis *redis, GError **error)
{
    for (void *reply; redis_next(redis, &reply, error); pushes->in_message = false) {
        if (!reply)
            return true;
        if (!pushes->in_message)
            pushes->on_answer(pushes->data);
    }
    return false;
}
