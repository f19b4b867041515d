/* statusbridge_scripts: all that is known of each script, whatever the user's table can hold. */
#pragma once

#include "store/run.h"

typedef struct {
    const char *id;
    Position position; /* of the report that its row shows; 0 if it has no row */
    Instant exec_time;
    WallTime stored_exec_time;
    const char *steps;        /* how each step ended last; subscriber/steps.c has the format */
    const char *failed_steps; /* their names, one a line; NULL if none */
    WallTime steps_schedule;  /* the schedule_time that they ran for */
    Run run;                  /* the run that its row showed last */
    bool changed;
    const Report *shown; /* set if the row is to show another report */
} Script;

/* Fills in the stored facts of `scripts`. `by_id` must find each of them. */
bool scripts_load(Txn *txn, const GPtrArray *scripts, GHashTable *by_id, GError **error);

/* Writes those that have a report to show or another change. */
bool scripts_save(Txn *txn, const GPtrArray *scripts, GError **error);
