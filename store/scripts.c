#include "store/scripts.h"

#include "store/sql.h"

#define RUN_COLUMNS                                                                                \
    "script_id, exec_us, report_position, failed_steps, steps_schedule_us, start_time, "           \
    "finish_time, heartbeat_at, " RUN_FACTS
#define RUN_UPDATE                                                                                 \
    " ON DUPLICATE KEY UPDATE start_time = VALUES(start_time), "                                   \
    "finish_time = VALUES(finish_time), heartbeat_at = VALUES(heartbeat_at), failed_steps = "      \
    "VALUES(failed_steps), steps_schedule_us = VALUES(steps_schedule_us), " RUN_FACTS_TO_UPDATE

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
        run_read_facts(&script->run, row + 6, loading->arena);
    }
    return true;
}

bool scripts_load(Txn *txn, const GPtrArray *scripts, GHashTable *by_id, GError **error)
{
    static const Bulk SELECT = {
        "SELECT script_id, exec_us, report_position, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', "
        "exec_time), failed_steps, steps_schedule_us, " RUN_FACTS_TO_READ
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

bool scripts_save(Txn *txn, const GPtrArray *scripts, GError **error)
{
    static const Bulk SAVE_RUN = {"INSERT INTO statusbridge_scripts (" RUN_COLUMNS ") VALUES ",
                                  RUN_UPDATE, .append_row = append_run};
    static const Bulk SAVE_ALL = {
        "INSERT INTO statusbridge_scripts (" RUN_COLUMNS
        ", script_name, schedule_time, schedule_platform, status, state, exec_time) VALUES ",
        RUN_UPDATE ", exec_us = VALUES(exec_us), report_position = VALUES(report_position), "
                   "script_name = VALUES(script_name), schedule_time = VALUES(schedule_time), "
                   "schedule_platform = VALUES(schedule_platform), status = VALUES(status), "
                   "state = VALUES(state), exec_time = VALUES(exec_time)",
        .append_row = append_run_and_report};

    g_autoptr(GPtrArray) with_report = g_ptr_array_new();
    g_autoptr(GPtrArray) with_run = g_ptr_array_new();
    for (guint i = 0; i < scripts->len; i++) {
        Script *script = scripts->pdata[i];
        if (script->shown || script->changed)
            g_ptr_array_add(script->shown ? with_report : with_run, script);
    }
    return txn_bulk(txn, &SAVE_ALL, with_report, NULL, error) &&
           txn_bulk(txn, &SAVE_RUN, with_run, NULL, error);
}
