/* The bridge: the spool, and the threads that fill and drain it. For the main thread. */
#pragma once

#include "lib/config.h"

typedef struct Bridge Bridge;

/* Succeeds whether or not the servers can be reached. */
Bridge *bridge_start(Config *config, GError **error);

/* Returns within 5 s, with all that was received in MySQL or in the spool. Returns false if a
 * thread is stuck on the network: the process must then end without running exit handlers. */
bool bridge_stop(Bridge *bridge);

/* Everything but state_dir takes effect. */
void bridge_reload(Bridge *bridge, Config *config);

/* Call it each second. */
void bridge_tend(Bridge *bridge);

/* Whether the first attempt to subscribe is over. */
bool bridge_is_ready(const Bridge *bridge);

/* Whether intake and the writer go round their loops, whatever the servers do. */
bool bridge_is_alive(const Bridge *bridge);

/* One line for `systemctl status`. The caller frees it. */
char *bridge_describe(const Bridge *bridge);
