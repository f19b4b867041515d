#include "store/status_rows.h"

#include "lib/error.h"
#include "lib/text.h"
#include "store/rejects.h"
#include "store/sql.h"

#include <string.h>

typedef struct {
    const StatusTable *table;
    const Bulk *upsert;
    GPtrArray *instead; /* receives the report to try if this one is refused */
    const Report *report;
    const char *values[ROLE_COUNT];
    char exec_time[WALL_TEXT_SIZE];
    char schedule_time[WALL_TEXT_SIZE];
} Row;

/* MySQL would turn 007, 7.0 and 7 into one number. */
static bool is_plain_integer(const char *text)
{
    const char *digits = text + (*text == '-');
    return strcmp(text, "0") == 0 ||
           (*digits > '0' && digits[strspn(digits, "0123456789")] == '\0');
}

/* Returns `text` itself if it fits. */
static const char *fit_text(const char *text, const Column *column, Arena *arena)
{
    size_t size = text_head_size(text, column->characters);
    if (text[size])
        text = arena_strndup(arena, text, size);
    static const char FOUR_BYTE_LEADS[] = "\xF0\xF1\xF2\xF3\xF4";
    if (!column_lacks_emoji(column) || !strpbrk(text, FOUR_BYTE_LEADS))
        return text;
    char *fitted = arena_strdup(arena, text);
    for (char *at = fitted; (at = strpbrk(at, FOUR_BYTE_LEADS));) {
        *at++ = '?';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
    return fitted;
}

/* Returns false if the id does not fit: changing it could merge two scripts. */
static bool fit_row(Row *row, Txn *txn)
{
    const Report *report = row->report;
    row->values[ROLE_ID] = report->script_id;
    row->values[ROLE_STATUS] = report->status;
    row->values[ROLE_EXEC_TIME] =
        wall_format(zone_wall(txn->zone, report->made_at), row->exec_time);
    row->values[ROLE_NAME] = report->script_name;
    row->values[ROLE_PLATFORM] = report->platform;
    if (row->table->by_role[ROLE_SCHEDULE_TIME]->kind != COLUMN_TIME)
        row->values[ROLE_SCHEDULE_TIME] = report->schedule_text;
    else if (report->schedule_time != NO_TIME)
        row->values[ROLE_SCHEDULE_TIME] = wall_format(report->schedule_time, row->schedule_time);

    for (int role = 0; role < ROLE_COUNT; role++) {
        const Column *column = row->table->by_role[role];
        const char *value = row->values[role];
        if (value && column->kind == COLUMN_TEXT)
            row->values[role] = fit_text(value, column, txn->arena);
        else if (value && column->kind == COLUMN_NUMBER && role == ROLE_ID)
            row->values[role] = is_plain_integer(value) ? value : NULL;
        if (row->values[role] == value)
            continue;
        rejects_add(txn, report, "%s does not fit its column in %s (%s), so %s", column->name,
                    row->table->name, column->type,
                    role == ROLE_ID ? "the script has no row there" : "it was changed there");
        if (role == ROLE_ID)
            return false;
    }
    return true;
}

static void append_value(GString *sql, const Row *row, const Column *column, const char *value)
{
    if (value || column->nullable)
        sql_text(sql, value);
    else if (column->has_default)
        sql_keyword(sql, "DEFAULT");
    else if (column->kind == COLUMN_TEXT || column->kind == COLUMN_TIME)
        sql_text(sql, column->kind == COLUMN_TEXT ? "" : row->exec_time);
    else if (column->kind == COLUMN_ENUM)
        sql_number(sql, 1); /* its first member */
    else
        sql_text(sql, "0");
}

static void append_row(GString *sql, const void *data, const Txn *txn G_GNUC_UNUSED)
{
    const Row *row = data;
    for (int role = 0; role < ROLE_COUNT; role++)
        append_value(sql, row, row->table->by_role[role], row->values[role]);
    for (guint i = 0; i < row->table->required->len; i++)
        append_value(sql, row, row->table->required->pdata[i], NULL);
}

/* An optional value must not cost the status: leave out each in turn, and then all. */
static bool on_refusal(Txn *txn, void *data, const GError *cause, GError **error)
{
    const Row *refused = data;
    Bulk upsert = *refused->upsert;
    upsert.on_refusal = NULL;
    for (int omitted = ROLE_NAME; omitted <= ROLE_COUNT; omitted++) {
        Row row = *refused;
        for (int role = ROLE_NAME; role < ROLE_COUNT; role++)
            if (role == omitted || omitted == ROLE_COUNT)
                row.values[role] = NULL;
        g_autoptr(GError) again = NULL;
        if (txn_bulk(txn, &upsert, &(GPtrArray){(void *[]){&row}, 1}, NULL, &again)) {
            rejects_add(txn, row.report, "%s took it only without %s: %s", row.table->name,
                        omitted < ROLE_COUNT ? row.table->by_role[omitted]->name
                                             : "its optional fields",
                        cause->message);
            return true;
        }
        if (!error_is(again, ERROR_ROW)) {
            g_propagate_error(error, g_steal_pointer(&again));
            return false;
        }
    }
    rejects_add(txn, refused->report, "%s refuses it: %s", refused->table->name, cause->message);
    const Report *earlier = refused->report;
    while (earlier && strcmp(earlier->status, refused->report->status) == 0)
        earlier = earlier->earlier;
    if (earlier)
        g_ptr_array_add(refused->instead, (Report *)earlier);
    return true;
}

bool status_rows_save(Txn *txn, const StatusTable *table, const GPtrArray *reports, GError **error)
{
    g_autoptr(GString) head = g_string_new(NULL);
    g_autoptr(GString) tail = g_string_new(" ON DUPLICATE KEY UPDATE ");
    g_string_printf(head, "INSERT INTO %s (", table->quoted);
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *name = table->by_role[role]->quoted;
        sql_keyword(head, name);
        g_string_append_printf(tail, "%s%s = VALUES(%s)", role ? ", " : "", name, name);
    }
    for (guint i = 0; i < table->required->len; i++)
        sql_keyword(head, ((const Column *)table->required->pdata[i])->quoted);
    g_string_append(head, ") VALUES ");
    Bulk upsert = {head->str, tail->str, append_row, .on_refusal = on_refusal};

    g_autoptr(GPtrArray) next = g_ptr_array_copy((GPtrArray *)reports, NULL, NULL);
    for (int round = 0; next->len && round <= MOST_FALLBACKS; round++) {
        g_autoptr(GPtrArray) rows = g_ptr_array_new();
        for (guint i = 0; i < next->len; i++) {
            Row *row = arena_alloc(txn->arena, sizeof *row);
            *row = (Row){table, &upsert, next, .report = next->pdata[i]};
            if (fit_row(row, txn))
                g_ptr_array_add(rows, row);
        }
        g_ptr_array_set_size(next, 0);
        if (!txn_bulk(txn, &upsert, rows, NULL, error))
            return false;
    }
    return true;
}
