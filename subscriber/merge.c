#include "subscriber/merge.h"

#include "store/runs.h"
#include "store/status_rows.h"
#include "subscriber/lookup.h"

#include <string.h>

enum {
    MOST_DETACHED_BYTES = 4 << 20,
};

struct Merge {
    Txn *txn;
    PairingRules rules;
    GHashTable *by_id;
    GPtrArray *tracks;
    Arena *track_arena;
    Arena *detached;
};

Merge *merge_new(Txn *txn, const PairingRules *rules)
{
    Merge *merge = g_new(Merge, 1);
    *merge = (Merge){
        .txn = txn,
        .rules = *rules,
        .by_id = g_hash_table_new(g_str_hash, g_str_equal),
        .tracks = g_ptr_array_new_with_free_func((GDestroyNotify)track_clear),
        .track_arena = arena_new(),
    };
    return merge;
}

void merge_free(Merge *merge)
{
    g_hash_table_unref(merge->by_id);
    g_ptr_array_unref(merge->tracks);
    arena_free(merge->track_arena);
    g_clear_pointer(&merge->detached, arena_free);
    g_free(merge);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp((*(Script *const *)a)->id, (*(Script *const *)b)->id);
}

static bool find_tracks(Merge *merge, const GPtrArray *reports, Track **track_of, GError **error)
{
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    for (guint i = 0; i < reports->len; i++) {
        const char *id = ((const Report *)reports->pdata[i])->script_id;
        track_of[i] = g_hash_table_lookup(merge->by_id, id);
        if (track_of[i])
            continue;
        id = arena_strdup(merge->track_arena, id);
        track_of[i] = arena_alloc(merge->track_arena, sizeof(Track));
        *track_of[i] = (Track){.script = {.id = id, .run = run_blank(id)}};
        g_hash_table_insert(merge->by_id, (char *)id, track_of[i]);
        g_ptr_array_add(merge->tracks, track_of[i]);
        g_ptr_array_add(added, track_of[i]);
    }
    /* In the order of the tables' keys, which InnoDB writes fastest. */
    if (added->len)
        g_ptr_array_sort(merge->tracks, compare_ids);
    return scripts_load(merge->txn, added, merge->by_id, error);
}

static bool save_runs(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    for (guint i = 0; i < merge->tracks->len; i++) {
        Track *track = merge->tracks->pdata[i];
        track_settle(track, &merge->rules);
        for (guint j = 0; track->runs && j < track->runs->len; j++)
            if (((const Run *)track->runs->pdata[j])->changed_by)
                g_ptr_array_add(runs, track->runs->pdata[j]);
        track_clear(track);
    }
    return runs_save(merge->txn, runs, error);
}

bool merge_add(Merge *merge, const GPtrArray *reports, GError **error)
{
    if (reports->len == 0)
        return true;
    bool history = merge->rules.history;
    g_autofree Track **track_of = g_new(Track *, reports->len);
    if (!find_tracks(merge, reports, track_of, error) ||
        (history && !lookup_runs(merge->txn, reports, track_of, merge->by_id, error)) ||
        !db_flush(merge->txn->db, error))
        return false;
    for (guint i = 0; i < reports->len; i++)
        track_apply(track_of[i], reports->pdata[i], &merge->rules);
    return !history || save_runs(merge, error);
}

static size_t size_of(const Report *report)
{
    return report ? sizeof *report + 2 * report->payload_size : 0;
}

bool merge_detach(Merge *merge)
{
    size_t size = 0;
    for (guint i = 0; i < merge->tracks->len; i++) {
        const Script *script = merge->tracks->pdata[i];
        size += sizeof(Track) + MAX(size_of(script->shown), size_of(script->run.changed_by));
    }
    if (size > MOST_DETACHED_BYTES)
        return false;

    g_autoptr(Arena) earlier = merge->detached;
    Arena *arena = merge->detached = arena_new();
    for (guint i = 0; i < merge->tracks->len; i++) {
        Script *script = merge->tracks->pdata[i];
        Run *run = &script->run;
        bool same = run->changed_by == script->shown;
        script->shown = report_copy(script->shown, arena);
        run->changed_by = same ? script->shown : report_copy(run->changed_by, arena);
        run->run_id = arena_strdup(arena, run->run_id);
        run->step = arena_strdup(arena, run->step);
        run->status = run->host = run->output = NULL; /* only the history has these */
    }
    return true;
}

static int compare_positions(const void *a, const void *b)
{
    Position first = (*(Report *const *)a)->position, second = (*(Report *const *)b)->position;
    return (first > second) - (first < second);
}

bool merge_save(Merge *merge, const StatusTable *table, GError **error)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < merge->tracks->len; i++) {
        const Script *script = merge->tracks->pdata[i];
        if (script->shown)
            g_ptr_array_add(shown, (Report *)script->shown);
    }
    /* In Redis's order, since the user's table may take two ids for one. */
    g_ptr_array_sort(shown, compare_positions);
    return status_rows_save(merge->txn, table, shown, error) &&
           scripts_save(merge->txn, merge->tracks, error);
}
