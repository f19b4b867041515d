/* Removes what is past its time, a little per call, so that the writer is never held up. */
#pragma once

#include "store/txn.h"

/* Where a pass over the tables has got to. Zero is its beginning. */
typedef struct {
    size_t table;
    char after_script[REPORT_ID_LENGTH * 4 + 1];
} PruneCursor;

/* Sets *finished, and the cursor back to zero, at the end of a pass. */
bool prune_step(Txn *txn, PruneCursor *cursor, GTimeSpan keep, bool *finished, GError **error);
