/* What `run` and `publish` both do to a report that was given on the command line. */
#pragma once

#include "lib/report.h"

/* Checks the id, which the user knows as `id_name`, reads the numbers, which may be NULL, and
 * fills in the host if there is none. */
bool subject_complete(Report *report, const char *id_name, const char *exit_code,
                      const char *attempt, GError **error);
