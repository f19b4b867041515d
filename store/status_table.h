/* The shape of the user's status table. */
#pragma once

#include "lib/arena.h"
#include "store/db.h"

typedef enum {
    COLUMN_TEXT,
    COLUMN_TIME,
    COLUMN_NUMBER,
    COLUMN_ENUM,
    COLUMN_OTHER,
} ColumnKind;

typedef struct {
    const char *name;
    const char *quoted;
    const char *type;      /* as in CREATE TABLE */
    const char *collation; /* NULL unless it holds text */
    ColumnKind kind;
    size_t characters; /* how many a text column holds */
    bool nullable;
    bool has_default;
    bool generated;
    bool self_distinct; /* left to itself, it is NULL or different in every row */
    bool in_primary_key;
} Column;

/* The six columns that reports fill. */
typedef enum {
    ROLE_ID,
    ROLE_STATUS,
    ROLE_EXEC_TIME,
    ROLE_NAME, /* the first that a report may leave out */
    ROLE_SCHEDULE_TIME,
    ROLE_PLATFORM,
    ROLE_COUNT,
} ColumnRole;

typedef struct {
    Arena *arena;
    const char *name;
    const char *quoted;
    GPtrArray *columns;  /* all of them, as Column; none if there is no such table */
    GPtrArray *required; /* the user's own columns that a new row must have a value for */
    Column *by_role[ROLE_COUNT];
    bool keyed; /* script_id alone is a unique key */
    bool transactional;
    bool takes_long_keys;
} StatusTable;

/* Fails if the table exists and cannot serve, whatever key it is given. */
StatusTable *status_table_inspect(Db *db, GError **error);
void status_table_free(StatusTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StatusTable, status_table_free)

bool column_lacks_emoji(const Column *column);

/* Appends to `notes` a new sentence for each way in which the table changes or refuses reports. */
void status_table_describe_limits(const StatusTable *table, GPtrArray *notes);
