/* Merges a batch's reports into the tables, writing each script and each run once. */
#pragma once

#include "store/status_table.h"
#include "subscriber/pairing.h"

/* `reports` are in Redis's order. */
bool merge_reports(Txn *txn, const GPtrArray *reports, const StatusTable *table,
                   const PairingRules *rules, GError **error);
