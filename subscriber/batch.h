/* One batch: what the spool holds beyond a cursor, applied in one transaction. */
#pragma once

#include "store/status_table.h"
#include "subscriber/coverage.h"
#include "subscriber/spool.h"
#include "subscriber/vitals.h"

/* How far the writer has come in the spool. Zero is its beginning. */
typedef struct {
    gint64 record;
    Position position; /* the highest so far: positions must grow even if Redis's clock does not */
} SpoolCursor;

/* Where and how batches are written. */
typedef struct {
    Db *db;
    const StatusTable *table;
    Zone *zone;
    bool history;
    Standing *standing;
    Vitals *vitals;
} Destination;

typedef struct {
    gint64 messages; /* how many were read */
    bool full;       /* the bound ended it, not the spool */
    bool wrote;      /* else it was all applied before */
    bool waiting;    /* the rest has to wait for another bridge */
} BatchOutcome;

/* Applies about `most_messages` at most, and moves the cursor past what is committed.
 * With nothing to read it does not touch MySQL. */
bool batch_apply(Spool *spool, SpoolCursor *cursor, gint64 most_messages,
                 const Destination *destination, BatchOutcome *outcome, GError **error);
