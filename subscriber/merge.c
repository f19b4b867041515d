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

static void hand_out_runs(Merge *merge, GPtrArray *found)
{
    g_ptr_array_sort(found, compare_runs);
    for (guint i = 0; i < found->len; i++) {
        Run *run = found->pdata[i];
        Entry *entry = g_hash_table_lookup(merge->by_id, run->script_id);
        if (entry && (i == 0 || compare_runs(&found->pdata[i - 1], &found->pdata[i]) != 0))
            track_add_run(&entry->track, run);
    }
}

static bool load_runs_for_starts(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    for (guint i = 0; i < merge->reports->len; i++) {
        Report *report = merge->reports->pdata[i];
        Entry *entry = merge->entry_of[i];
        if (entry->track.script.position == 0 || report->state == STATE_OTHER)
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
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    if (!runs_find_by_id(merge->txn, named, found, error) ||
        !runs_find_startless(merge->txn, starts, since, found, error))
        return false;
    hand_out_runs(merge, found);
    return true;
}

/* The common case, which needs no look-up: the finish directly follows its start. */
static bool closes_previous(const Entry *entry, const Report *finish)
{
    const Report *start = entry->last;
    return start && start->state == STATE_RUNNING && !entry->track.startless &&
           finish->schedule_time != NO_TIME && start->schedule_time == finish->schedule_time &&
           g_strcmp0(start->step, finish->step) == 0;
}

static bool load_runs_for_finishes(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) finishes = g_ptr_array_new();
    for (guint i = 0; i < merge->reports->len; i++) {
        Report *report = merge->reports->pdata[i];
        Entry *entry = merge->entry_of[i];
        if (entry->track.script.position == 0 || report->state == STATE_OTHER || report->run_id)
            continue;
        if (report->state != STATE_RUNNING && !entry->asked_all_open &&
            !closes_previous(entry, report)) {
            g_ptr_array_add(finishes, report);
            entry->asked_all_open = report->schedule_time == NO_TIME;
        }
        entry->last = report;
    }
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    if (!runs_find_open(merge->txn, finishes, found, error))
        return false;
    hand_out_runs(merge, found);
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
    Merge merge = {txn, reports, by_id, entries, entry_of};
    find_entries(&merge);
    if (!scripts_load(txn, by_id, error))
        return false;
    if (rules->history &&
        !(load_runs_for_starts(&merge, error) && load_runs_for_finishes(&merge, error)))
        return false;
    for (guint i = 0; i < reports->len; i++)
        track_apply(&entry_of[i]->track, reports->pdata[i], rules);
    return save(&merge, table, rules, error);
}
