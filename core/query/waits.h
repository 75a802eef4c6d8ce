// The waits of an analysis of `wall-time`, by thread, function and kind; who ended each; and what that thread was doing
// meanwhile, which leads on to its own waits.
#pragma once

#include "core/query/analysis.h"

// A stack, in the user's terms.
typedef struct {
    StackId stack;       // Without the scheduler's frames and the wait's row. NO_ID if there is none.
    FunctionId function; // The user's innermost; without one, the innermost outside the kernel. NO_ID without a stack.
    FunctionId calls;    // The library function that the user's calls, or NO_ID.
    StrId file;
    uint32_t line;
} WaitPlace;

typedef struct {
    WakerKind kind;
    ThreadId thread; // NO_ID for an interrupt.
    WaitPlace place;
    double total;
    uint32_t id; // For waits_follow.
} WaitEnder;

// Threads of one name in one process are one row. Its thread and place are the costliest of those that it sums.
typedef struct {
    ThreadId thread;
    uint32_t thread_count;
    WaitKind kind; // WAIT_NONE for running.
    WaitPlace place;
    NodeId node;  // Of the place, in the analysis; or NO_ID.
    bool is_idle; // Most of it is: see idle_waits.h. Never in a scope.
    double total, idle_total;
    double life; // All the time of its threads that was looked at.
    uint64_t count;
    VEC(WaitEnder) enders; // By falling total.
} WaitRow;

// Stretches of some threads' time, in order of thread and time. They do not overlap.
typedef struct {
    ThreadId thread;
    uint64_t from, to;
} WaitStretch;

typedef VEC(WaitStretch) WaitScope;

typedef struct {
    VEC(WaitRow) rows;   // By falling total.
    uint32_t *ender_ids; // For each row of the event; NO_ID where it was left out or has no ender.
} Waits;

// The analysis must have its owners. Without a scope: the waits that pass its filters and transforms, idle ones
// included. With one: all that its threads did in it, running included.
Waits waits_find(const Analysis *analysis, const WaitScope *scope);

// The same without a scope, but with a row for each line and kind, whichever threads waited there.
Waits waits_find_by_line(const Analysis *analysis);

// The time of the ender's threads during the waits that it ended. `scope` is the one that `waits` was found with.
WaitScope waits_follow(const Analysis *analysis, const Waits *waits, const WaitScope *scope, const WaitEnder *ender);

// Among the costliest waits, the one that a row of the tree stands for: a call into a library, or the user's function
// that makes it. `node` may be NO_ID. NULL if there is none.
const WaitRow *waits_row_for(const Analysis *analysis, const Waits *waits, FunctionId function, NodeId node);

// The costliest of a row's enders that is a thread, or NULL.
const WaitEnder *waits_next_hop(const WaitRow *row);

// Adds the frames of a place that are worth reading, innermost first: the user's or, without any, all.
typedef VEC(const Frame *) WaitFrames;
void waits_list_frames(const Analysis *analysis, const WaitPlace *place, WaitFrames *frames);

void waits_free(Waits *waits);
