/* Reads what Redis pushes to a subscriber without building a reply object for each message. */
#pragma once

#include "lib/redis.h"

typedef struct {
    /* The arguments last only for the call. */
    void (*on_message)(void *data, const GString *channel, const char *bytes, size_t size);
    /* A reply to a command, such as PING or UNSUBSCRIBE; a refusal counts too. */
    void (*on_answer)(void *data);
    void *data;

    bool in_message;
    GString *channel;
} Pushes;

/* `pushes` must stay where it is until `redis` is closed; then free its `channel`. */
void pushes_attach(Pushes *pushes, Redis *redis);

/* Handles all that redis_receive has read. */
bool pushes_drain(Pushes *pushes, Redis *redis, GError **error);
