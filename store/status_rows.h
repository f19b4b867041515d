/* Writes reports to the user's status table, fitted to its columns. */
#pragma once

#include "store/status_table.h"
#include "store/txn.h"

#define MOST_FALLBACKS 8

/* Upserts one row for each of `reports`, in their order. Whatever had to be changed, left out or
 * refused is added to the transaction's rejects. In place of a refused report, its `earlier` ones
 * are tried, as if they had been written one by one. */
bool status_rows_save(Txn *txn, const StatusTable *table, const GPtrArray *reports, GError **error);
