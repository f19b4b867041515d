/* Gets reports to Redis or into the outbox, in order, on a thread of its own, so that its owner
 * never waits for the network longer than it chooses to. */
#pragma once

#include "lib/config.h"
#include "lib/report.h"

typedef struct Courier Courier;

/* Reads the settings itself. If that fails, reports go to the outbox. */
Courier *courier_start(const char *config_path);

void courier_send(Courier *courier, const Report *report);

/* Repeats `report` on the stream until the next courier_send. It is never kept in the outbox. */
void courier_beat(Courier *courier, const Report *report);

/* Waits until all reports so far are dealt with, but no longer than `patience`. */
void courier_wait(Courier *courier, GTimeSpan patience);

typedef enum {
    DELIVERY_SENT,
    DELIVERY_KEPT, /* in the outbox */
    DELIVERY_LOST,
} Delivery;

/* Puts in the outbox what Redis has not taken after `patience`, and returns the worst fate of any
 * report. Sets *trouble to one line for the user, which the caller frees, or to NULL. The process
 * should end soon after. */
Delivery courier_finish(Courier *courier, GTimeSpan patience, char **trouble);

/* Sends this user's outbox, waiting as long as Redis answers. Adds to *sent. */
bool courier_flush(const Config *config, size_t *sent, char **warning, GError **error);
