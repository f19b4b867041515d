/* The intake thread: keeps a subscription alive, and never waits for MySQL. */
#pragma once

#include "subscriber/spool.h"
#include "subscriber/vitals.h"

/* Runs until the mailbox says stop. Its first settings must be in the mailbox already. */
void intake_run(Mailbox *mailbox, Spool *spool, Vitals *vitals);
