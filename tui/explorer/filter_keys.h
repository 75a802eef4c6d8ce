// Applies filters and transforms, and undoes them one by one.
#pragma once

#include "tui/explorer/active_filters.h"

void filter_keys_start(Explorer *explorer);

// To be called after changing that part of the explorer's query: applies it, and makes it the next to be undone.
void filter_keys_changed(Explorer *explorer, Narrowed part);

// Serves the actions that change the query, and ACTION_BACK while there is something to undo.
bool filter_keys_act(Explorer *explorer, Action action);

void filter_keys_free(Explorer *explorer);
