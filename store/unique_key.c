#include "store/unique_key.h"

#include "lib/text.h"
#include "store/sql.h"

enum {
    LONGEST_KEY = 768, /* characters of utf8mb4 that InnoDB can index */
};

#define ADD(...) g_ptr_array_add(statements, g_strdup_printf(__VA_ARGS__))

char *unique_key_side_table(const StatusTable *table)
{
    return g_strdup_printf("%.*s_duplicates", (int)text_head_size(table->name, 53), table->name);
}

static void plan_side_table(const StatusTable *table, const char *side, GPtrArray *statements)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = table->columns->pdata[i];
        g_string_append_printf(columns, ",\n  %s %s", column->quoted, column->type);
        if (column->collation)
            g_string_append_printf(columns, " COLLATE %s", column->collation);
        g_string_append(columns, " NULL");
    }
    ADD("CREATE TABLE IF NOT EXISTS %s (\n  duplicate_id BIGINT NOT NULL AUTO_INCREMENT "
        "PRIMARY KEY%s\n) ENGINE=InnoDB COMMENT='statusbridge'",
        side, columns->str);
}

/* All rows of a script that has several are copied aside, oldest first, which numbers them.
 * Rows that no key tells apart can only be deleted together; the newest is then put back. */
static void plan_move(const StatusTable *table, const char *side, GPtrArray *statements)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = table->columns->pdata[i];
        if (!column->generated)
            sql_keyword(columns, column->quoted);
        if (column->in_primary_key)
            sql_keyword(key, column->quoted);
    }
    const char *name = table->quoted, *all = columns->str;
    g_autofree char *newest = g_strdup_printf(
        "JOIN (SELECT MAX(duplicate_id) AS duplicate_id FROM %s WHERE duplicate_id > @moved_before "
        "GROUP BY script_id) newest USING (duplicate_id)",
        side);

    ADD("START TRANSACTION");
    ADD("SET @moved_before = (SELECT COALESCE(MAX(duplicate_id), 0) FROM %s)", side);
    ADD("INSERT INTO %s (%s)\nSELECT %s FROM %s\nJOIN (SELECT script_id FROM %s GROUP BY script_id "
        "HAVING COUNT(*) > 1) repeated USING (script_id)\nORDER BY exec_time%s%s",
        side, all, all, name, name, key->len ? "," : "", key->str);
    if (!key->len) {
        ADD("DELETE %s FROM %s\nJOIN (SELECT DISTINCT script_id FROM %s WHERE duplicate_id > "
            "@moved_before) repeated USING (script_id)",
            name, name, side);
        ADD("INSERT INTO %s (%s)\nSELECT %s FROM %s\n%s", name, all, all, side, newest);
    }
    ADD("DELETE %s FROM %s\n%s", side, side, newest);
    if (key->len)
        ADD("DELETE %s FROM %s JOIN %s USING (%s) WHERE duplicate_id > @moved_before", name, name,
            side, key->str);
    ADD("COMMIT");
}

void unique_key_plan(const StatusTable *table, GPtrArray *statements)
{
    g_autofree char *side_name = unique_key_side_table(table);
    g_autofree char *side = sql_quote_name(side_name);
    const Column *id = table->by_role[ROLE_ID];
    bool needs_prefix = id->kind == COLUMN_TEXT &&
                        (id->characters > LONGEST_KEY || g_str_has_prefix(id->type, "tiny"));
    plan_side_table(table, side, statements);
    plan_move(table, side, statements);
    ADD("ALTER TABLE %s ADD UNIQUE KEY statusbridge_script_id (script_id%s)", table->quoted,
        needs_prefix ? "(191)" : "");
}
