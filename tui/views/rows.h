// The rows that an outline shows, given which branches are open. They are never listed or counted, only walked from one
// to the next, so a key costs the same in a tree of millions that is all open.
//
// A run of only children is folded into one row, and so is recursion. Rows under the explorer's threshold are summed in
// a last row of their parent. The root is a row, unless it is the root of the whole profile.
#pragma once

#include "core/query/outline.h"
#include "tui/explorer/explorer.h"

typedef struct {
    BranchId branch; // Of a folded row, its last branch. NO_ID for no row.
    bool rest;       // The sum of the branch's small children, rather than the branch.
} Row;

#define NO_ROW ((Row){NO_ID, false})

typedef VEC(struct RowMark) RowMarks;

typedef struct {
    const Explorer *explorer;
    Outline *outline;
    BranchId root;
    RowMarks marks;  // For each branch.
    double least;    // The share of the selection below which rows_trim sums rows.
    bool omits_sums; // And then even leaves out those sums that hold little.
} Rows;

typedef struct {
    Branch branch;  // With the cost of the whole row.
    uint32_t count; // The branches that it stands for.
    uint32_t level; // Of indentation. An only child has its parent's.
    bool recursive; // Its branches are calls of one function.
    bool open, only_child;
    bool omits;    // Its smallest children have no row, until its sum is opened.
    FoldMark fold; // Zero unless libraries are folded and the outline is top-down.
} RowFacts;

static inline bool row_equal(Row a, Row b) {
    return a.branch == b.branch && a.rest == b.rest;
}

// Takes over the outline. All its branches are closed.
Rows rows_new(const Explorer *explorer, Outline *outline);

// Takes over another outline in the same state as far as possible, and translates `branches` into it.
void rows_replace(Rows *rows, Outline *outline, BranchId *branches, size_t count);

// These return NO_ROW if there is none.
Row rows_first(Rows *rows);
Row rows_last(Rows *rows);
Row rows_next(Rows *rows, Row row);
Row rows_previous(Rows *rows, Row row);
Row rows_parent(Rows *rows, Row row);

RowFacts rows_facts(Rows *rows, Row row);

// For the row's own level and the `count - 1` before it, outermost first: whether another row is to come at that level.
void rows_trunks(Rows *rows, Row row, bool *trunks, size_t count);

// Opens, unfolds and unhides whatever hides a branch, which must lie under the root, and returns its row.
Row rows_reveal(Rows *rows, BranchId branch);

// A row opens as far as the next choice or, with `deep`, to the leaves. Opening a sum shows the rows in it.
void rows_set_open(Rows *rows, Row row, bool open, bool deep);

// Sums the small rows beside the ways to some branches, which have been revealed, until all rows fit the height.
// Returns false if they do not even then.
bool rows_trim(Rows *rows, const BranchId *ends, size_t count, int height);

// Keeps a row from being summed with the small ones, whatever becomes of its cost.
void rows_pin(Rows *rows, Row row);

// Unfolds a folded row, or folds the run that a row is part of. Returns the row to stand on, or NO_ROW if it did
// neither.
Row rows_toggle_fold(Rows *rows, Row row);

// The state of every branch, to be put back into the same rows and released with vec_free.
void rows_save(const Rows *rows, RowMarks *saved);
void rows_restore(Rows *rows, const RowMarks *saved);

void rows_free(Rows *rows);
