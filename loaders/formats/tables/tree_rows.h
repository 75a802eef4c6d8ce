// A call tree that comes as rows in preorder, each with its level. It works out what each row costs itself, and what
// its listed children do not account for.
#pragma once

#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/stack_sums.h"

// A row can be weighed in two ways at once.
typedef struct {
    double count, time;
} Amount;

typedef struct {
    size_t level;
    StackId stack; // NO_ID for a row that stands for a process, a thread or the root.
    ThreadId thread;
    Amount self, total;
    bool has_self, has_total; // A row without children and without a self is taken to be all self.
    uint64_t calls;
} TreeRow;

typedef struct {
    TreeRow row;
    Amount children;
    size_t child_count;
} OpenRow;

// Zeroed but for the first three fields, it is ready.
typedef struct {
    Frames *frames;
    bool has_counts;
    double rounding; // By how much each row's time may be off.
    VEC(OpenRow) open;
    StackSums counts, times;
    size_t rows, incomplete, overfull;
} TreeRows;

// Ends the open rows of `level` and deeper. Returns the parent for a row of that level, or NULL.
TreeRow *tree_rows_parent(TreeRows *tree, size_t level);

// Adds a row under the one that tree_rows_parent has just returned.
void tree_rows_add(TreeRows *tree, const TreeRow *row);

// Ends every row, and notes those whose children do not add up. The tallies are then complete.
void tree_rows_finish(TreeRows *tree);

// Adds an event of counts, which is preferred, if the tree has counts, and one of times if `time_event` is not NULL.
void tree_rows_emit(const TreeRows *tree, const char *time_event, Unit time_unit, uint32_t time_flags);

void tree_rows_free(TreeRows *tree);
