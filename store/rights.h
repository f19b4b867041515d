/* The rights that the bridge's account needs. */
#pragma once

#include "store/migration.h"

/* The migration and the GRANTs for the connected account, as a script for a DBA. */
char *rights_script(const Migration *migration, Db *db, GError **error);

/* Tries, without changing anything, what the bridge would do next: create or write its tables. */
bool rights_try(const Migration *migration, Db *db, GError **error);
