/* Merges a transaction's reports into the tables, writing each script's rows once. The reports
 * come in slices, so that a backlog can be merged further than it could be held in memory. */
#pragma once

#include "store/status_table.h"
#include "subscriber/pairing.h"

typedef struct Merge Merge;

Merge *merge_new(Txn *txn, const PairingRules *rules);
void merge_free(Merge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* Takes in the next reports, which are in Redis's order, and writes their runs. */
bool merge_add(Merge *merge, const GPtrArray *reports, GError **error);

/* Copies what it still needs of the reports so far and of the transaction's arena, so that both
 * can be freed. Returns false, having done nothing, if that would be too much to hold. */
bool merge_detach(Merge *merge);

/* Writes the scripts' rows. */
bool merge_save(Merge *merge, const StatusTable *table, GError **error);
