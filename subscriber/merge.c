#include "subscriber/merge.h"

#include "store/runs.h"
#include "store/status_rows.h"

#include <string.h>

typedef struct {
    Track track;        /* first, so that a table of Entry is one of Script too */
    const Report *last; /* while looking ahead: the script's previous start or finish */
    bool asked_startless;
    bool asked_all_open;
} Entry;

typedef struct {
    Txn *txn;
    const GPtrArray *reports;
    GHashTable *by_id;
    GPtrArray *entries;
    Entry **entry_of; /* for each report */
    GPtrArray *found; /* the stored runs that were asked for */
} Merge;

static void find_entries(Merge *merge)
{
    for (guint i = 0; i < merge->reports->len; i++) {
        const char *id = ((const Report *)merge->reports->pdata[i])->script_id;
        Entry *entry = g_hash_table_lookup(merge->by_id, id);
        if (!entry) {
            entry = arena_alloc(merge->txn->arena, sizeof *entry);
            *entry = (Entry){.track.script = {.id = id, .run = run_blank(id)}};
            g_hash_table_insert(merge->by_id, (char *)id, entry);
            g_ptr_array_add(merge->entries, entry);
        }
        merge->entry_of[i] = entry;
    }
}

static int compare_runs(const void *first, const void *second)
{
    const Run *a = *(Run *const *)first, *b = *(Run *const *)second;
    return a->position != b->position ? (a->position < b->position ? -1 : 1)
                                      : strcmp(a->script_id, b->script_id);
}

static void hand_out_runs(Merge *merge)
{
    GPtrArray *found = merge->found;
    g_ptr_array_sort(found, compare_runs);
    for (guint i = 0; i < found->len; i++) {
        Run *run = found->pdata[i];
        Entry *entry = g_hash_table_lookup(merge->by_id, run->script_id);
        if (entry && (i == 0 || compare_runs(&found->pdata[i - 1], &found->pdata[i]) != 0))
            track_add_run(&entry->track, run);
    }
    g_ptr_array_set_size(found, 0);
}

/* A pipelined transaction has no answers yet, so it takes no short cut that needs one. */
static bool may_have_runs(const Merge *merge, const Entry *entry)
{
    return merge->txn->pipelined || entry->track.script.position != 0;
}

/* The common case, which needs no look-up: the finish directly follows its start. */
static bool closes_previous(const Merge *merge, const Entry *entry, const Report *finish)
{
    const Report *start = entry->last;
    return !merge->txn->pipelined && !entry->track.startless && start &&
           start->state == STATE_RUNNING && finish->schedule_time != NO_TIME &&
           start->schedule_time == finish->schedule_time &&
           g_strcmp0(start->step, finish->step) == 0;
}

static bool find_named_and_startless(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    for (guint i = 0; i < merge->reports->len; i++) {
        Report *report = merge->reports->pdata[i];
        Entry *entry = merge->entry_of[i];
        if (!may_have_runs(merge, entry) || report->state == STATE_OTHER)
            continue;
        if (report->run_id) {
            g_ptr_array_add(named, report);
        } else if (report->state == STATE_RUNNING && !entry->asked_startless) {
            g_ptr_array_add(starts, report);
            entry->asked_startless = true;
        }
    }
    /* Twice the window, since a position is only roughly a time. */
    Position since =
        ((const Report *)merge->reports->pdata[0])->position - 2 * position_at(LATE_START_WINDOW);
    return runs_find_by_id(merge->txn, named, merge->found, error) &&
           runs_find_startless(merge->txn, starts, since, merge->found, error);
}

static bool find_open(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) finishes = g_ptr_array_new();
    for (guint i = 0; i < merge->reports->len; i++) {
        Report *report = merge->reports->pdata[i];
        Entry *entry = merge->entry_of[i];
        if (!may_have_runs(merge, entry) || report->state == STATE_OTHER || report->run_id)
            continue;
        if (report->state != STATE_RUNNING && !entry->asked_all_open &&
            !closes_previous(merge, entry, report)) {
            g_ptr_array_add(finishes, report);
            entry->asked_all_open = report->schedule_time == NO_TIME;
        }
        entry->last = report;
    }
    return runs_find_open(merge->txn, finishes, merge->found, error);
}

static bool load(Merge *merge, bool history, GError **error)
{
    if (!scripts_load(merge->txn, merge->by_id, error) ||
        (history && !find_named_and_startless(merge, error)))
        return false;
    if (!merge->txn->pipelined)
        hand_out_runs(merge);
    if ((history && !find_open(merge, error)) || !db_flush(merge->txn->db, error))
        return false;
    hand_out_runs(merge);
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(Script *const *)a)->id, (*(Script *const *)b)->id);
}

static bool save(Merge *merge, const StatusTable *table, const PairingRules *rules, GError **error)
{
    /* In the order of the tables' keys, which InnoDB writes fastest. */
    g_ptr_array_sort(merge->entries, compare_entries);
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    for (guint i = 0; i < merge->entries->len; i++) {
        Track *track = merge->entries->pdata[i];
        track_settle(track, rules);
        for (guint j = 0; track->runs && j < track->runs->len; j++)
            if (((const Run *)track->runs->pdata[j])->changed_by)
                g_ptr_array_add(runs, track->runs->pdata[j]);
    }
    /* In Redis's order, since the user's table may take two ids for one. */
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < merge->reports->len; i++)
        if (merge->entry_of[i]->track.script.shown == merge->reports->pdata[i])
            g_ptr_array_add(shown, merge->reports->pdata[i]);
    return status_rows_save(merge->txn, table, shown, error) &&
           scripts_save(merge->txn, merge->entries, error) && runs_save(merge->txn, runs, error);
}

bool merge_reports(Txn *txn, const GPtrArray *reports, const StatusTable *table,
                   const PairingRules *rules, GError **error)
{
    if (reports->len == 0)
        return true;
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)track_clear);
    g_autofree Entry **entry_of = g_new(Entry *, reports->len);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    Merge merge = {txn, reports, by_id, entries, entry_of, found};
    find_entries(&merge);
    if (!load(&merge, rules->history, error))
        return false;
    for (guint i = 0; i < reports->len; i++)
        track_apply(&entry_of[i]->track, reports->pdata[i], rules);
    return save(&merge, table, rules, error);
}
