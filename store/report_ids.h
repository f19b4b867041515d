/* Counts a report that carries a report_id once, however often it arrives. */
#pragma once

#include "store/txn.h"

/* Removes from `reports` those that were counted before, and records the others. */
bool report_ids_drop_repeats(Txn *txn, GPtrArray *reports, GError **error);
