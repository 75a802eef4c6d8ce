// Applies filters and transforms, and undoes them one by one.
#pragma once

#include "tui/explorer/active_filters.h"

void narrowing_start(Explorer *explorer);

// To be called after changing that part of the explorer's query: applies it, and makes it the next to be undone.
void narrowing_changed(Explorer *explorer, Narrowed part);

// Serves the actions that change the query, and ACTION_BACK while there is something to undo.
bool narrowing_act(Explorer *explorer, Action action);

void narrowing_free(Explorer *explorer);
