// What a diff comes down to: the user's functions that hold its changes, growth or gain, each with its line. Of those
// that hold most of a change, it is the deepest that was edited, or else the deepest. docs/reports.md gives the rules.
#pragma once

#include "core/findings/edits.h"
#include "core/query/change.h"

// Gives a source file as it was when one series was recorded. `file` may be the other side's name for it. The text
// lasts as long as the context. `read` may be NULL.
typedef struct {
    SourceText (*read)(void *context, size_t series, StrId file);
    void *context;
} SideReader;

typedef struct {
    FunctionId function;
    NodeId node;   // Its row that changed most.
    Costs cost;    // Its totals, over all its calls.
    Change change; // Never noise.
    double held;   // The growth that it stands for and no earlier one does; negative for a gain.
    bool is_edited;
    bool is_remainder; // Most of the change in its totals lies in earlier ones, which it calls.

    size_t series;    // The side on which it costs more. What follows is of that side.
    PlaceId place;    // The line that changed most, or 0.
    Str text;         // Of that line, or empty. It is the reader's.
    FunctionId calls; // The function that takes most of that line, or NO_ID.
} FunctionChange;

typedef VEC(FunctionChange) FunctionChanges;

// The most telling first; none if all is noise. The analysis must be a diff that has its lines. Released with vec_free.
FunctionChanges changes_rank(const Analysis *analysis, SideReader source);
