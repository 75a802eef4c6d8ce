// The filters and transforms that are active: their list, their words, and the line that keeps them on screen.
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

// One thing that can be undone: a part of the filter, or NARROWED_TRANSFORM plus a transform's index.
typedef uint32_t Active;

// Those of a query and the explorer's threshold, in the order of their values. Released with vec_free.
IdVec active_filters_list(const Explorer *explorer, const Query *query);

// A function's name in the phrase is shortened to `name_width`. Released with free().
char *active_describe(const Explorer *explorer, const Query *query, Active item, size_t name_width);

// Says what narrows the analysis on screen, if anything does, in rows that it cuts off the top of the area.
void active_filters_draw(const Explorer *explorer, Area *area);
