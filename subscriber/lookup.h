/* Loads the stored runs that a slice's reports could belong to, and as few others as it can. */
#pragma once

#include "subscriber/pairing.h"

/* `track_of` has each report's track, and `by_id` finds them by script. Their scripts must be
 * loaded or, in a pipelined transaction, asked for. */
bool lookup_runs(Txn *txn, const GPtrArray *reports, Track *const *track_of, GHashTable *by_id,
                 GError **error);
