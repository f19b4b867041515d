#include "subscriber/slice.h"

#include "store/rejects.h"
#include "store/report_ids.h"

enum {
    MOST_BYTES = 8 << 20,
};

typedef struct {
    Stretch stretch;
    SpoolCursor before; /* where to go on if this stretch has to wait */
} Item;

void slice_clear(Slice *slice)
{
    g_clear_pointer(&slice->records, g_ptr_array_unref);
    g_clear_pointer(&slice->items, g_array_unref);
    g_clear_pointer(&slice->reports, g_ptr_array_unref);
}

bool slice_read(Slice *slice, Spool *spool, SpoolCursor cursor, gint64 most_messages,
                GError **error)
{
    slice_clear(slice);
    *slice = (Slice){.records = g_ptr_array_new_with_free_func(g_free),
                     .items = g_array_new(false, false, sizeof(Item)),
                     .end = cursor,
                     .reports = g_ptr_array_new()};
    for (size_t bytes = 0, size; bytes < MOST_BYTES && slice->messages < most_messages;
         bytes += size) {
        Item item = {.before = slice->end};
        char *record = spool_read(spool, &slice->end.record, &size, error);
        if (!record)
            return !*error;
        g_ptr_array_add(slice->records, record);
        for (const char *at = record; at < record + size;) {
            Stretch *stretch = &item.stretch;
            at = record_read_stretch(at, stretch);
            stretch->position = MAX(stretch->position, slice->end.position);
            slice->end.position = stretch->position + stretch->count;
            slice->messages += stretch->count;
            g_array_append_val(slice->items, item);
        }
    }
    slice->full = true;
    return true;
}

/* Decodes the stretch's messages but for the first `applied`. */
static void decode(Slice *slice, const Stretch *stretch, gint64 applied, Txn *txn,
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
            g_ptr_array_add(slice->reports, report);
        if (decoder->faults->len)
            rejects_add(txn, report, "%s", decoder->faults->str);
        slice->wrote = true;
    }
}

/* Takes what the ledger does not count yet, up to a stretch that has to wait. */
static bool take_messages(Slice *slice, Txn *txn, Ledger *ledger, Coverage *coverage,
                          GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(GString) faults = g_string_new(NULL);
    ReportDecoder decoder = {txn->zone, txn->arena, scratch, faults};
    for (guint i = 0; i < slice->items->len; i++) {
        const Item *item = &g_array_index(slice->items, Item, i);
        const Stretch *stretch = &item->stretch;
        LedgerEntry *entry = stretch->count ? ledger_entry(ledger, txn, stretch->mark) : NULL;
        if (entry && entry->applied >= stretch->first + stretch->count)
            continue;
        Verdict verdict;
        if (!coverage_judge(coverage, stretch, &verdict, error))
            return false;
        if (verdict == VERDICT_WAIT) {
            slice->end = item->before;
            slice->waiting = true;
            break;
        }
        if (entry && verdict == VERDICT_APPLY)
            decode(slice, stretch, entry->applied - stretch->first, txn, &decoder);
        if (entry)
            entry->applied = stretch->first + stretch->count;
    }
    return true;
}

bool slice_take(Slice *slice, Txn *txn, Standing *standing, Instant horizon, GError **error)
{
    g_autoptr(GHashTable) ledger = ledger_new();
    for (guint i = 0; i < slice->items->len; i++) {
        const Stretch *stretch = &g_array_index(slice->items, Item, i).stretch;
        if (stretch->count)
            ledger_entry(ledger, txn, stretch->mark);
    }
    g_autoptr(Coverage) coverage = coverage_new(txn, standing, horizon);
    return ledger_load(ledger, txn, error) && take_messages(slice, txn, ledger, coverage, error) &&
           coverage_save(coverage, &slice->wrote, error) && ledger_save(ledger, txn, error) &&
           report_ids_drop_repeats(txn, slice->reports, error);
}
