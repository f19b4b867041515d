/* What a publisher's status word means. */
#pragma once

#include <stdbool.h>

/* In the order of the `state` columns' ENUM, whose numbers are written to MySQL. */
typedef enum {
    STATE_NONE,
    STATE_RUNNING,
    STATE_OK,
    STATE_FAILED,
    STATE_SKIPPED,
    STATE_LOST,
    STATE_OTHER,
} State;

State state_of_status(const char *status);

/* Whether a report in this state closes a run. */
static inline bool state_is_final(State state)
{
    return state >= STATE_OK && state <= STATE_LOST;
}
