/* Marks on the wire. Each channel has a side channel, on which bridges publish marks. Redis gives
 * all subscribers one order, so (last mark, messages since) names a message alike for all. */
#pragma once

#include "lib/redis.h"
#include "store/ledger.h"

#define MARK_CHANNEL_PREFIX "statusbridge:marks:"

/* Queues the command that publishes marks with the ids `id`, `id + 1`, ..., one per channel. */
void marks_queue(Redis *redis, char *const *channels, gint64 id, bool joining);

/* Redis's time from that command's reply; NO_TIME with an error. */
Instant marks_read_reply(const redisReply *reply, GError **error);

/* Reads what was published. Returns false if it is no mark. */
bool mark_parse(const char *bytes, size_t size, Mark *mark, bool *joining);

/* Publishes marks and subscribes, with no message in between. Returns the marks' time. */
Instant marks_join(Redis *redis, char *const *channels, gint64 id, gint64 deadline, GError **error);
