/* Takes in the status rows that another program wrote, so that script_health shows them. */
#pragma once

#include "lib/zone.h"
#include "store/status_table.h"

/* Reads the whole table or, with `only_recent`, what was written since a bridge last listened.
 * `db` must be a DB_WRITER. `on_progress` may be NULL. Returns how many rows were news, or -1. */
gint64 adoption_run(Db *db, const StatusTable *table, Zone *zone, bool only_recent,
                    void (*on_progress)(void *data), void *data, GError **error);
