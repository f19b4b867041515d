#include "store/prune.h"

#include "store/sql.h"

#include <inttypes.h>

enum {
    ROWS_PER_STEP = 1000,
    SCRIPTS_PER_STEP = 100,
};

/* A bridge that was away for longer may apply its spool's last minutes a second time. */
#define LEDGER_KEEP (30 * G_TIME_SPAN_DAY)

static const struct {
    const char *name;
    const char *column;
    gint64 per_microsecond;
    GTimeSpan least_keep;
    bool by_script; /* it has no index on the column, but is keyed by script */
} TABLES[] = {
    {"script_runs", "position", 1000, .by_script = true},
    {"statusbridge_open_runs", "position", 1000, .by_script = true},
    {"statusbridge_ended_runs", "position", 1000, .by_script = false},
    {"script_rejects", "position", 1000, .by_script = false},
    {"statusbridge_report_ids", "position", 1000, LEDGER_KEEP, false},
    {"statusbridge_ledger", "mark_us", 1, LEDGER_KEEP, false},
    {"statusbridge_spans", "heard_us", 1, LEDGER_KEEP, false},
    {"script_gaps", "ended_us", 1, LEDGER_KEEP, false},
};

/* Appends the next few scripts to `list`, and leaves the last of them in `cursor`. */
static bool list_scripts(Txn *txn, PruneCursor *cursor, GString *list, GError **error)
{
    g_autofree char *after = sql_quote_text(cursor->after_script);
    g_autoptr(MYSQL_RES) result =
        db_query(txn->db, error,
                 "SELECT script_id FROM statusbridge_scripts WHERE script_id > %s "
                 "ORDER BY script_id LIMIT %d",
                 after, SCRIPTS_PER_STEP);
    for (MYSQL_ROW row;
         result && list->len < db_room(txn->db) / 2 && (row = mysql_fetch_row(result));) {
        sql_text(list, row[0]);
        g_strlcpy(cursor->after_script, row[0], sizeof cursor->after_script);
    }
    return result != NULL;
}

bool prune_step(Txn *txn, PruneCursor *cursor, GTimeSpan keep, bool *finished, GError **error)
{
    size_t at = cursor->table;
    PruneCursor next = *cursor;
    g_autoptr(GString) scripts = g_string_new(NULL);
    if (TABLES[at].by_script && !list_scripts(txn, &next, scripts, error))
        return false;
    if (scripts->len)
        g_string_append_c(g_string_prepend(scripts, " AND script_id IN ("), ')');
    else
        next = (PruneCursor){.table = (at + 1) % G_N_ELEMENTS(TABLES)};

    bool more = false;
    if (scripts->len || !TABLES[at].by_script) {
        Instant before = MAX(g_get_real_time() - MAX(keep, TABLES[at].least_keep), 0);
        if (!db_runf(txn->db, error, "DELETE FROM %s WHERE %s < %" PRId64 "%s LIMIT %d",
                     TABLES[at].name, TABLES[at].column, before * TABLES[at].per_microsecond,
                     scripts->str, ROWS_PER_STEP))
            return false;
        more = db_changed_rows(txn->db) == ROWS_PER_STEP;
    }
    *finished = !more && next.table < at;
    if (!more)
        *cursor = next;
    return true;
}
