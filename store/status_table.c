#include "store/status_table.h"

#include "lib/error.h"
#include "lib/report.h"
#include "store/sql.h"

#include <string.h>

static const struct {
    const char *name;
    size_t characters; /* the most that a report can need */
} ROLES[ROLE_COUNT] = {
    [ROLE_ID] = {"script_id", REPORT_ID_LENGTH},
    [ROLE_STATUS] = {"status", REPORT_WORD_LENGTH},
    [ROLE_EXEC_TIME] = {"exec_time", WALL_TEXT_SIZE - 1},
    [ROLE_NAME] = {"script_name", REPORT_NAME_LENGTH},
    [ROLE_SCHEDULE_TIME] = {"schedule_time", WALL_TEXT_SIZE - 1},
    [ROLE_PLATFORM] = {"schedule_platform", REPORT_WORD_LENGTH},
};

static ColumnKind kind_of(const char *type)
{
    if (strstr(type, "char") || strstr(type, "text") || strstr(type, "binary") ||
        strstr(type, "blob"))
        return COLUMN_TEXT;
    if (strstr(type, "date") || strstr(type, "time"))
        return COLUMN_TIME;
    if (strstr(type, "int") || strstr("decimal double float bit", type))
        return COLUMN_NUMBER;
    return strcmp(type, "enum") == 0 || strcmp(type, "set") == 0 ? COLUMN_ENUM : COLUMN_OTHER;
}

static const char *keep_quoted(StatusTable *table, const char *name)
{
    g_autofree char *quoted = sql_quote_name(name);
    return arena_strdup(table->arena, quoted);
}

static void add_column(StatusTable *table, MYSQL_ROW row)
{
    const char *extra = row[7] ? row[7] : "";
    Column *column = arena_alloc(table->arena, sizeof *column);
    *column = (Column){
        .name = arena_strdup(table->arena, row[0]),
        .quoted = keep_quoted(table, row[0]),
        .type = arena_strdup(table->arena, row[1]),
        .collation = arena_strdup(table->arena, row[2]),
        .kind = kind_of(row[3]),
        .characters = (size_t)db_number(row[4], G_MAXINT),
        .nullable = strcmp(row[5], "YES") == 0,
        .has_default = row[6] || strstr(extra, "auto_increment"),
        .generated = strstr(extra, " GENERATED"),
    };
    /* MariaDB spells out a default of NULL. */
    bool null_by_default = column->nullable && (!row[6] || strcmp(row[6], "NULL") == 0);
    column->self_distinct = null_by_default || column->generated ||
                            strstr(extra, "auto_increment") || (row[6] && strstr(row[6], "uuid"));
    g_ptr_array_add(table->columns, column);
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (g_ascii_strcasecmp(column->name, ROLES[role].name) == 0) {
            table->by_role[role] = column;
            return;
        }
    }
    if (!column->nullable && !column->has_default && !column->generated)
        g_ptr_array_add(table->required, column);
}

static bool check_columns(const StatusTable *table, GError **error)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        if (!table->by_role[role])
            return fail(error, ERROR_FAILED,
                        "table %s has no column %s; add it, or name another table in [mysql]",
                        table->quoted, ROLES[role].name);
    const Column *exec_time = table->by_role[ROLE_EXEC_TIME];
    return exec_time->kind == COLUMN_TIME || exec_time->kind == COLUMN_TEXT ||
           fail(error, ERROR_FAILED, "exec_time in %s is %s; make it DATETIME", table->quoted,
                exec_time->type);
}

static Column *find_column(const StatusTable *table, const char *name)
{
    for (guint i = 0; name && i < table->columns->len; i++) {
        Column *column = table->columns->pdata[i];
        if (g_ascii_strcasecmp(column->name, name) == 0)
            return column;
    }
    return NULL;
}

/* Whether two scripts are sure to differ in this column. */
static bool tells_scripts_apart(const StatusTable *table, const Column *column)
{
    for (int role = ROLE_ID + 1; role < ROLE_COUNT; role++)
        if (column == table->by_role[role])
            return false;
    return !column || column == table->by_role[ROLE_ID] || column->self_distinct;
}

static bool read_keys(StatusTable *table, Db *db, const char *where, GError **error)
{
    g_autoptr(MYSQL_RES) result =
        db_query(db, error,
                 "SELECT INDEX_NAME, COLUMN_NAME, SUB_PART FROM information_schema.STATISTICS "
                 "WHERE %s AND NON_UNIQUE = 0 ORDER BY INDEX_NAME, SEQ_IN_INDEX",
                 where);
    if (!result)
        return false;
    Column *id = table->by_role[ROLE_ID];
    g_assert(id);
    for (MYSQL_ROW row = mysql_fetch_row(result); row;) {
        const char *key = row[0];
        gint64 prefix = db_number(row[2], G_MAXINT);
        bool only_id = true, safe = false;
        for (; row && strcmp(row[0], key) == 0; row = mysql_fetch_row(result)) {
            Column *column = find_column(table, row[1]);
            if (column && strcmp(key, "PRIMARY") == 0)
                column->in_primary_key = true;
            only_id = only_id && column == id;
            safe = safe || tells_scripts_apart(table, column);
        }
        if (!safe)
            return fail(error, ERROR_FAILED,
                        "the unique key `%s` of %s would let one script's report replace "
                        "another's row; drop it, or add script_id to it",
                        key, table->quoted);
        if (only_id) {
            table->keyed = true;
            id->characters = MIN(id->characters, (size_t)prefix);
        }
    }
    return true;
}

static bool read_engine(StatusTable *table, Db *db, const char *where, GError **error)
{
    g_autoptr(MYSQL_RES) result =
        db_query(db, error,
                 "SELECT ENGINE = 'InnoDB', ROW_FORMAT IN ('Dynamic', 'Compressed') "
                 "FROM information_schema.TABLES WHERE %s",
                 where);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    table->transactional = row && db_number(row[0], 0);
    table->takes_long_keys = table->transactional && db_number(row[1], 0);
    return result != NULL;
}

StatusTable *status_table_inspect(Db *db, GError **error)
{
    g_autoptr(StatusTable) table = g_new0(StatusTable, 1);
    table->arena = arena_new();
    table->name = arena_strdup(table->arena, db_config(db)->table);
    table->quoted = keep_quoted(table, table->name);
    table->columns = g_ptr_array_new();
    table->required = g_ptr_array_new();

    g_autofree char *name = sql_quote_text(table->name);
    g_autofree char *where = g_strconcat("TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ", name, NULL);
    g_autoptr(MYSQL_RES) result = db_query(
        db, error,
        "SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, "
        "IS_NULLABLE, COLUMN_DEFAULT, EXTRA FROM information_schema.COLUMNS WHERE %s "
        "ORDER BY ORDINAL_POSITION",
        where);
    if (!result)
        return NULL;
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));)
        add_column(table, row);
    if (table->columns->len &&
        !(check_columns(table, error) && read_keys(table, db, where, error) &&
          read_engine(table, db, where, error)))
        return NULL;
    return g_steal_pointer(&table);
}

void status_table_free(StatusTable *table)
{
    g_ptr_array_unref(table->columns);
    g_ptr_array_unref(table->required);
    arena_free(table->arena);
    g_free(table);
}

bool column_lacks_emoji(const Column *column)
{
    return column->collation && !g_str_has_prefix(column->collation, "utf8mb4");
}

static void add_note(GPtrArray *notes, const Column *column, const char *what, const char *effect)
{
    g_ptr_array_add(notes, g_strdup_printf("column %s is %s: %s", column->name, what, effect));
}

static void describe_role(const Column *column, ColumnRole role, GPtrArray *notes)
{
    const char *misfit = role < ROLE_NAME ? "a report with another value goes to script_rejects"
                                          : "another value is left out";
    if (column->kind == COLUMN_ENUM || column->kind == COLUMN_NUMBER)
        add_note(notes, column, column->type, misfit);
    if (column->kind == COLUMN_TEXT && column->characters < ROLES[role].characters)
        add_note(notes, column, column->type,
                 role == ROLE_ID ? "a report with a longer id goes to script_rejects"
                                 : "longer values are cut");
    if (role >= ROLE_NAME && !column->nullable)
        add_note(notes, column, "NOT NULL", "a report without it gets a stand-in value");
    if (column->kind == COLUMN_TEXT && column_lacks_emoji(column))
        add_note(notes, column, column->collation, "it cannot hold every character");
    if (role == ROLE_ID && column->collation && g_str_has_suffix(column->collation, "_ci"))
        add_note(notes, column, column->collation, "ids that differ only in case share a row");
}

void status_table_describe_limits(const StatusTable *table, GPtrArray *notes)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        if (table->by_role[role])
            describe_role(table->by_role[role], role, notes);
    for (guint i = 0; i < table->required->len; i++)
        add_note(notes, table->required->pdata[i], "NOT NULL without a default",
                 "new rows get a stand-in value");
}
