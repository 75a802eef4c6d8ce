// Applies filters and transforms, and undoes them one by one.
#pragma once

#include "tui/explorer/active_filters.h"

void filter_keys_start(Explorer *explorer);

// Takes over a query in which that part has changed, and makes the part the next to be undone.
void filter_keys_apply(Explorer *explorer, Query query, Narrowed part);

// Compares a time range with the time before it, in the tree.
void filter_keys_compare(Explorer *explorer, uint64_t from, uint64_t to);

// Serves the actions that change the query, and ACTION_BACK while there is something to undo.
bool filter_keys_act(Explorer *explorer, Action action);

void filter_keys_free(Explorer *explorer);
