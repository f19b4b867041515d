/* Whether the stream can be read, and how safe reports are in it. Changes nothing. */
#pragma once

#include "lib/config.h"

/* Returns a sentence on what can lose the stream, which the caller frees, or NULL. */
char *stream_probe(const RedisConfig *config, GError **error);
