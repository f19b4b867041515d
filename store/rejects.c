#include "store/rejects.h"

#include "lib/log.h"
#include "store/sql.h"

enum {
    /* More than all of a statement but the payload can need. */
    ROOM_FOR_THE_REST = 6 * 1024,
};

void rejects_add(Txn *txn, const Report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *reason = g_strdup_vprintf(format, args);
    va_end(args);
    Reject reject = {report, arena_strdup(txn->arena, reason)};
    g_ptr_array_add(txn->rejects, arena_copy(txn->arena, &reject, sizeof reject));
}

static void append_reject(GString *sql, const void *row, const Txn *txn)
{
    const Reject *reject = row;
    const Report *report = reject->report;
    size_t room = MAX(db_room(txn->db), ROOM_FOR_THE_REST + 512) - ROOM_FOR_THE_REST;
    size_t size = MIN(report->payload_size, room / 2);
    g_autofree char *reason =
        size == report->sent_size
            ? g_strdup(reject->reason)
            : g_strdup_printf("%s; only the first %zu bytes are kept", reject->reason, size);
    sql_datetime(sql, zone_wall(txn->zone, report->made_at));
    sql_text(sql, report->script_id);
    sql_text(sql, reason);
    sql_bytes(sql, report->payload, size);
    sql_number(sql, report->position);
}

static bool on_refusal(Txn *txn G_GNUC_UNUSED, void *row, const GError *cause,
                       GError **error G_GNUC_UNUSED)
{
    const Report *report = ((const Reject *)row)->report;
    log_error("script_rejects refuses a message: %s: %.*s", cause->message,
              (int)MIN(report->payload_size, 4096), report->payload);
    return true;
}

bool rejects_save(Txn *txn, GError **error)
{
    static const Bulk INSERT = {
        "INSERT INTO script_rejects (received_at, script_id, reason, payload, position) VALUES ",
        "", append_reject, .on_refusal = on_refusal};
    return txn_bulk(txn, &INSERT, txn->rejects, NULL, error);
}
