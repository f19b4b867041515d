#include "store/scripts.h"

#include "store/sql.h"

#define REPORT_COLUMNS "script_name, schedule_time, schedule_platform, status, state, exec_time"
#define RUN_COLUMNS                                                                                \
    "script_id, exec_us, report_position, failed_steps, steps_schedule_us, steps, start_time, "    \
    "finish_time, heartbeat_at, " RUN_FACTS

typedef struct {
    Arena *arena;
    GHashTable *scripts;
} Loading;

static void append_id(GString *sql, const void *row, const Txn *txn G_GNUC_UNUSED)
{
    sql_text(sql, ((const Script *)row)->id);
}

static bool on_script(MYSQL_ROW row, void *data, GError **error G_GNUC_UNUSED)
{
    Loading *loading = data;
    Script *script = g_hash_table_lookup(loading->scripts, row[0]);
    if (script) {
        script->exec_time = db_number(row[1], NO_TIME);
        script->position = db_number(row[2], 0);
        script->stored_exec_time = db_number(row[3], NO_TIME);
        script->failed_steps = arena_strdup(loading->arena, row[4]);
        script->steps_schedule = db_number(row[5], NO_TIME);
        script->steps = arena_strdup(loading->arena, row[6]);
        run_read_facts(&script->run, row + 7, loading->arena);
    }
    return true;
}

bool scripts_load(Txn *txn, const GPtrArray *scripts, GHashTable *by_id, GError **error)
{
    static const Bulk SELECT = {
        "SELECT script_id, exec_us, report_position, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', "
        "exec_time), failed_steps, steps_schedule_us, steps, " RUN_FACTS_TO_READ
        " FROM statusbridge_scripts FORCE INDEX (PRIMARY) WHERE script_id IN (",
        ")", append_id, .keys = true, .on_result = on_script};
    Loading *loading = arena_copy(txn->arena, &(Loading){txn->arena, by_id}, sizeof *loading);
    return txn_bulk(txn, &SELECT, scripts, loading, error);
}

static void append_run(GString *sql, const void *row, const Txn *txn)
{
    const Script *script = row;
    sql_text(sql, script->id);
    sql_number(sql, script->exec_time);
    sql_number(sql, script->position);
    sql_text(sql, script->failed_steps);
    sql_number(sql, script->steps_schedule);
    sql_text(sql, script->steps);
    sql_datetime(sql, zone_wall(txn->zone, run_start_time(&script->run)));
    sql_datetime(sql, zone_wall(txn->zone, run_finish_time(&script->run)));
    sql_datetime(sql, zone_wall(txn->zone, script->run.alive_at));
    run_append_facts(sql, &script->run);
}

static void append_run_and_report(GString *sql, const void *row, const Txn *txn)
{
    const Report *report = ((const Script *)row)->shown;
    append_run(sql, row, txn);
    sql_text(sql, report->script_name);
    sql_datetime(sql, report->schedule_time);
    sql_text(sql, report->platform);
    sql_text(sql, report->status);
    sql_number(sql, report->state);
    sql_datetime(sql, zone_wall(txn->zone, report->made_at));
}

/* The report's own columns are not loaded, so they are carried over within MySQL. */
static bool save_run(Txn *txn, const Script *script, GError **error)
{
    g_autoptr(GString) sql = g_string_new("REPLACE INTO statusbridge_scripts (" RUN_COLUMNS
                                          ", " REPORT_COLUMNS ") SELECT ");
    g_autoptr(GString) values = g_string_new(NULL);
    g_autofree char *id = sql_quote_text(script->id);
    append_run(values, script, txn);
    g_string_append_printf(sql,
                           "%s, " REPORT_COLUMNS " FROM statusbridge_scripts WHERE script_id = %s",
                           values->str, id);
    return db_defer(txn->db, sql->str, NULL, NULL, error);
}

bool scripts_save(Txn *txn, const GPtrArray *scripts, GError **error)
{
    static const Bulk SAVE = {"REPLACE INTO statusbridge_scripts (" RUN_COLUMNS ", " REPORT_COLUMNS
                              ") VALUES ",
                              "", .append_row = append_run_and_report};
    g_autoptr(GPtrArray) with_report = g_ptr_array_new();
    for (guint i = 0; i < scripts->len; i++) {
        Script *script = scripts->pdata[i];
        if (script->shown)
            g_ptr_array_add(with_report, script);
        else if (script->changed && !save_run(txn, script, error))
            return false;
    }
    return txn_bulk(txn, &SAVE, with_report, NULL, error);
}
