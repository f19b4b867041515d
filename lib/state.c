#include "lib/state.h"

#include <glib.h>
#include <strings.h>

static const struct {
    const char *word;
    State state;
} WORDS[] = {
    {"start", STATE_RUNNING},   {"complete", STATE_OK},     {"failed", STATE_FAILED},
    {"started", STATE_RUNNING}, {"running", STATE_RUNNING}, {"进行中", STATE_RUNNING},
    {"completed", STATE_OK},    {"success", STATE_OK},      {"done", STATE_OK},
    {"finished", STATE_OK},     {"已完成", STATE_OK},       {"fail", STATE_FAILED},
    {"failure", STATE_FAILED},  {"error", STATE_FAILED},    {"timeout", STATE_FAILED},
    {"失败", STATE_FAILED},     {"skipped", STATE_SKIPPED}, {"lost", STATE_LOST},
};

State state_of_status(const char *status)
{
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (strcasecmp(status, WORDS[i].word) == 0)
            return WORDS[i].state;
    return STATE_OTHER;
}
