// A tree that is worked out as it is opened, with each branch's children side by side, costliest first. The same type
// serves top-down and bottom-up, so views, reports and the hot path need know only one. One thread uses it at a time.
#pragma once

#include "core/query/analysis.h"

typedef uint32_t BranchId;
typedef struct Outline Outline;

// Bottom-up, the root's children are the functions with their self cost, and a branch's children are its callers.
// A branch's total is then the cost that came this way, and its self the part of it that has no further caller.
// Where libraries are folded, the root's children are the user's functions and the calls into libraries.
typedef enum {
    OUTLINE_TOP_DOWN,
    OUTLINE_BOTTOM_UP
} Direction;

typedef struct {
    BranchId parent; // NO_ID for the root, which is branch 0.
    FunctionId function;
    NodeId node; // Its node in the shape; bottom-up, the costliest of those it sums.
    uint32_t depth;
    uint8_t flags; // FRAME_ flags.
    bool has_children;
    Costs cost;
    uint64_t calls, memory;
} Branch;

// Children are the branches [first, first + count).
typedef struct {
    BranchId first;
    uint32_t count;
} Children;

// Both retain the analysis. The root of outline_callers is the function itself, with its total cost.
Outline *outline_new(Analysis *analysis, Direction direction);
Outline *outline_callers(Analysis *analysis, FunctionId function);

// A top-down outline in which every branch with very many children is open already, or NULL if there is none such.
// Copying that is far quicker than sorting them.
Outline *outline_prepare(Analysis *analysis);
Outline *outline_copy(const Outline *prepared);

Analysis *outline_analysis(const Outline *outline);
Direction outline_direction(const Outline *outline);

// Branches worked out so far. Ids are below this, and keep their meaning for the outline's life.
size_t outline_size(const Outline *outline);
Branch outline_branch(const Outline *outline, BranchId id);

// Only those that have weight or calls. In a diff the largest regression comes first.
Children outline_children(Outline *outline, BranchId id);

// These return NO_ID if there is no such branch. outline_find_node is for top-down outlines.
BranchId outline_find_child(Outline *outline, BranchId parent, FunctionId function);
BranchId outline_find_node(Outline *outline, NodeId node);

// Replaces each branch of `from` by the one of `to` that stands for it, or by NO_ID. It works across filters,
// transforms, new symbols and stacks that were unwound again, which is how a view keeps its cursor and expansion.
// `from` is only read.
void outline_translate(const Outline *from, Outline *to, BranchId *branches, size_t count);

// Gives a new outline, of which at most the root has been opened, the order of an older one, as far as that was opened,
// so that rows stay put while their figures change. New branches come after the old. With `keeps_empty`, those that
// have no cost any more stay too. The outline is then held: its children are no longer costliest first, so it is not
// for finding hot paths.
void outline_keep_order(const Outline *from, Outline *to, bool keeps_empty);
bool outline_is_held(const Outline *outline);

// A new outline of the same thing, which is not held.
Outline *outline_renew(const Outline *outline);

void outline_free(Outline *outline);
