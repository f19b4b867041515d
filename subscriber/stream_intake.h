/* The stream thread: keeps a connection to the stream alive. */
#pragma once

#include "subscriber/spool.h"
#include "subscriber/vitals.h"

/* Runs until the mailbox says stop. Its first settings must be in the mailbox already. */
void stream_intake_run(Mailbox *mailbox, Spool *spool, Vitals *vitals);
