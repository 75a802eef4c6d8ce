// The filters and transforms that the user applies, which are always on screen and can be undone one by one.
#pragma once

#include "tui/explorer/explorer.h"

typedef enum {
    NARROWED_COMM,
    NARROWED_PID,
    NARROWED_TID,
    NARROWED_THREADS,
    NARROWED_TIME,
    NARROWED_THRESHOLD,
    NARROWED_TRANSFORM
} Narrowed;

void narrowing_start(Explorer *explorer);

// To be called after changing that part of the explorer's query: applies it, and makes it the next to be undone.
void narrowing_changed(Explorer *explorer, Narrowed part);

// Serves the actions that change the query, and ACTION_BACK while there is something to undo.
bool narrowing_act(Explorer *explorer, Action action);

// Whether anything narrows the analysis on screen, and a line that says what.
bool narrowing_is_active(const Explorer *explorer);
void narrowing_draw(const Explorer *explorer, Pen pen);

void narrowing_free(Explorer *explorer);
