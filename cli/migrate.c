/* `statusbridge migrate` */
#include "cli/command.h"
#include "store/adoption.h"
#include "store/rights.h"
#include "store/unique_key.h"

#include <stdio.h>

static bool print_script(const Migration *migration, Db *db, GError **error)
{
    g_autofree char *script = rights_script(migration, db, error);
    if (script)
        fputs(script, stdout);
    return script != NULL;
}

static bool migrate(const Migration *migration, Db *admin, const Config *config, GError **error)
{
    if (!migration_run(migration, admin, error))
        return false;
    g_autoptr(Db) db = db_open(&config->mysql, DB_WRITER, error);
    g_autoptr(StatusTable) table = db && db_use(db, error) ? status_table_inspect(db, error) : NULL;
    if (!table)
        return false;
    if (migration->adds_key) {
        g_autofree char *side = unique_key_side_table(table);
        command_say("",
                    "Added a unique key on script_id to %s; older duplicates, if any, are in %s.",
                    table->name, side);
    }
    g_autoptr(Zone) zone = zone_new(config->bridge.timezone);
    gint64 adopted = adoption_run(db, table, zone, false, NULL, NULL, error);
    if (adopted > 0)
        command_say("", "Took in %" G_GINT64_FORMAT " rows of %s.", adopted, table->name);
    if (adopted >= 0)
        command_say("", "Database %s is ready, at schema version %d.", config->mysql.database,
                    SCHEMA_VERSION);
    return adopted >= 0;
}

int command_migrate(const Command *command, char **arguments)
{
    gboolean dry_run = false;
    const GOptionEntry options[] = {
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &dry_run,
         "Change nothing; print the SQL and the GRANTs for a DBA", NULL},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = command_prepare(command, arguments, options, PART_MYSQL, &error);
    if (!config)
        return command_fail(error);

    db_library_start();
    g_autoptr(Db) db = db_open(&config->mysql, DB_ADMIN, &error);
    g_autoptr(Migration) migration = db ? migration_plan(db, &error) : NULL;
    while (migration && migration->lost_views->len)
        g_ptr_array_add(migration->statements, g_ptr_array_steal_index(migration->lost_views, 0));
    if (migration &&
        (dry_run ? print_script(migration, db, &error) : migrate(migration, db, config, &error)))
        return EXIT_OK;
    return command_fail(error);
}
