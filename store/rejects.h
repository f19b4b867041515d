/* script_rejects: messages that could not be used, or not in full. */
#pragma once

#include "store/txn.h"

typedef struct {
    const Report *report;
    const char *reason;
} Reject;

/* Adds to the transaction's list. `report` must last until the transaction is over. */
void rejects_add(Txn *txn, const Report *report, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool rejects_save(Txn *txn, GError **error);
