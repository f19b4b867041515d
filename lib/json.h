/* JSON as real programs emit it, parsed by cJSON. */
#pragma once

#include "lib/arena.h"

#include <cJSON.h>
#include <stdbool.h>

/* Parses one object. Unlike cJSON alone, it takes NaN, Infinity, half a surrogate pair and
 * \u0000, and a member that is a number but not an exact integer becomes a string of its digits.
 * The tree lives in `arena`: do not pass it to cJSON_Delete. */
cJSON *json_parse_object(const char *text, size_t size, Arena *arena, GError **error);
