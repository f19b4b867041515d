#include "subscriber/batch.h"

#include "lib/error.h"
#include "lib/log.h"
#include "store/rejects.h"
#include "store/report_ids.h"
#include "subscriber/merge.h"

enum {
    MOST_BYTES = 12 << 20,
    MOST_PIPELINED = 20, /* messages */
};

typedef struct {
    Stretch stretch;
    SpoolCursor before; /* where to go on if this stretch has to wait */
} Item;

typedef struct {
    GPtrArray *records;
    GArray *items;
    SpoolCursor end;
    GPtrArray *reports;
    gint64 taken; /* messages that nobody had applied */
} Batch;

static void batch_clear(Batch *batch)
{
    g_ptr_array_unref(batch->records);
    g_array_unref(batch->items);
    g_ptr_array_unref(batch->reports);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

static bool read_spool(Batch *batch, Spool *spool, gint64 most_messages, BatchOutcome *outcome,
                       GError **error)
{
    for (size_t bytes = 0, size; bytes < MOST_BYTES && outcome->messages < most_messages;
         bytes += size) {
        Item item = {.before = batch->end};
        char *record = spool_read(spool, &batch->end.record, &size, error);
        if (!record)
            return !*error;
        g_ptr_array_add(batch->records, record);
        for (const char *at = record; at < record + size;) {
            Stretch *stretch = &item.stretch;
            at = record_read_stretch(at, stretch);
            stretch->position = MAX(stretch->position, batch->end.position);
            batch->end.position = stretch->position + stretch->count;
            outcome->messages += stretch->count;
            g_array_append_val(batch->items, item);
        }
    }
    outcome->full = true;
    return true;
}

/* Decodes the stretch's messages but for the first `applied`. */
static void decode(Batch *batch, const Stretch *stretch, gint64 applied, Txn *txn,
                   const ReportDecoder *decoder)
{
    const char *at = stretch->messages;
    for (gint64 i = 0; i < stretch->count; i++) {
        if (i < applied) {
            at = record_read_message(at, &(Report){0});
            continue;
        }
        Report *report = arena_alloc(txn->arena, sizeof *report);
        *report = (Report){.made_at = stretch->received_at, .position = stretch->position + i};
        at = record_read_message(at, report);
        if (report_decode(report, decoder))
            g_ptr_array_add(batch->reports, report);
        if (decoder->faults->len)
            rejects_add(txn, report, "%s", decoder->faults->str);
        batch->taken++;
    }
}

/* Takes what the ledger does not count yet, up to a stretch that has to wait. */
static bool take_messages(Batch *batch, Txn *txn, Ledger *ledger, Coverage *coverage,
                          BatchOutcome *outcome, GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(GString) faults = g_string_new(NULL);
    ReportDecoder decoder = {txn->zone, txn->arena, scratch, faults};
    for (guint i = 0; i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        const Stretch *stretch = &item->stretch;
        LedgerEntry *entry = stretch->count ? ledger_entry(ledger, txn, stretch->mark) : NULL;
        if (entry && entry->applied >= stretch->first + stretch->count)
            continue;
        Verdict verdict;
        if (!coverage_judge(coverage, stretch, &verdict, error))
            return false;
        if (verdict == VERDICT_WAIT) {
            batch->end = item->before;
            outcome->waiting = true;
            break;
        }
        if (entry && verdict == VERDICT_APPLY)
            decode(batch, stretch, entry->applied - stretch->first, txn, &decoder);
        if (entry)
            entry->applied = stretch->first + stretch->count;
    }
    return true;
}

static void report_rejects(const Txn *txn, Vitals *vitals)
{
    if (txn->rejects->len == 0)
        return;
    const Reject *first = txn->rejects->pdata[0];
    log_warning("%u added to script_rejects; the first because %s", txn->rejects->len,
                first->reason);
    vitals->rejected += txn->rejects->len;
}

static bool write_batch(Batch *batch, const Destination *to, bool pipelined, BatchOutcome *outcome,
                        GError **error)
{
    g_ptr_array_set_size(batch->reports, 0);
    g_auto(Txn) txn = {0};
    if (!txn_begin(&txn, to->db, to->zone, error))
        return false;
    txn.pipelined = pipelined;
    g_autoptr(GHashTable) ledger = ledger_new();
    for (guint i = 0; i < batch->items->len; i++) {
        const Stretch *stretch = &g_array_index(batch->items, Item, i).stretch;
        if (stretch->count)
            ledger_entry(ledger, &txn, stretch->mark);
    }
    Instant horizon = vitals_horizon(to->vitals);
    g_autoptr(Coverage) coverage = coverage_new(&txn, to->standing, horizon);
    PairingRules rules = {txn.arena, to->history, position_at(horizon)};

    bool committed = ledger_load(ledger, &txn, error) &&
                     take_messages(batch, &txn, ledger, coverage, outcome, error) &&
                     report_ids_drop_repeats(&txn, batch->reports, error) &&
                     merge_reports(&txn, batch->reports, to->table, &rules, error) &&
                     rejects_save(&txn, error) && coverage_save(coverage, &outcome->wrote, error) &&
                     ledger_save(ledger, &txn, error) && txn_commit(&txn, error);
    if (committed) {
        outcome->wrote = outcome->wrote || batch->taken;
        to->vitals->written += batch->reports->len;
        report_rejects(&txn, to->vitals);
    }
    return committed;
}

bool batch_apply(Spool *spool, SpoolCursor *cursor, gint64 most_messages,
                 const Destination *destination, BatchOutcome *outcome, GError **error)
{
    *outcome = (BatchOutcome){0};
    g_auto(Batch) batch = {.records = g_ptr_array_new_with_free_func(g_free),
                           .items = g_array_new(false, false, sizeof(Item)),
                           .end = *cursor,
                           .reports = g_ptr_array_new()};
    if (!read_spool(&batch, spool, most_messages, outcome, error))
        return false;
    bool pipelined = outcome->messages <= MOST_PIPELINED;
    while (batch.items->len && !write_batch(&batch, destination, pipelined, outcome, error)) {
        if (!pipelined || !error_is(*error, ERROR_ROW))
            return false;
        pipelined = false; /* to find the row */
        g_clear_error(error);
        if (!db_rollback(destination->db, error))
            return false;
    }
    *cursor = batch.end;
    return true;
}
