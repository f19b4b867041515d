/* Writes reports to the user's status table, fitted to its columns. */
#pragma once

#include "store/status_table.h"
#include "store/txn.h"

/* Upserts one row for each of `reports`, in their order. Whatever had to be changed, left out or
 * refused is added to the transaction's rejects. */
bool status_rows_save(Txn *txn, const StatusTable *table, const GPtrArray *reports, GError **error);
