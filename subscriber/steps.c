#include "subscriber/steps.h"

#include <string.h>

enum {
    LONGEST_LIST = 2000, /* past this, further failures go unnamed */
};

static void set_failed(Script *script, const char *step, bool failed, Arena *arena)
{
    g_autoptr(GString) list = g_string_new(script->failed_steps ? script->failed_steps : "\n");
    g_autofree char *line = g_strconcat("\n", step, "\n", NULL);
    g_string_replace(list, line, "\n", 1);
    if (failed && list->len < LONGEST_LIST)
        g_string_append(list, line + 1);
    script->failed_steps = list->len > 1 ? arena_strdup(arena, list->str) : NULL;
    script->changed = true;
}

void steps_note(Script *script, const Run *run, bool newest, Arena *arena)
{
    if (script->failed_steps && run->schedule_time > script->steps_schedule) {
        script->failed_steps = NULL;
        script->changed = true;
    }
    bool failed = run->state == STATE_FAILED || run->state == STATE_LOST;
    if (!run->step || !(failed || (run->state == STATE_OK && script->failed_steps)))
        return;
    WallTime latest = script->failed_steps ? script->steps_schedule : script->run.schedule_time;
    bool superseded = !newest && g_strcmp0(run->step, script->run.step) == 0;
    if (superseded || (run->schedule_time != NO_TIME && run->schedule_time < latest))
        return;
    if (!script->failed_steps)
        script->steps_schedule = run->schedule_time;
    set_failed(script, run->step, failed, arena);
}
