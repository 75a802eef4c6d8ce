// One function on the Annotate page: what is wanted of it, its rows once they have been worked out, and the cursor.
#pragma once

#include "loaders/annotate/listing/listing.h"
#include "tui/explorer/explorer.h"

typedef struct {
    Analysis *analysis; // The subject's ids are of this one.
    Subject subject;
    bool all_paths; // The subject's nodes are set aside.

    Annotation *annotation; // NULL until the first is ready.
    bool is_current;        // It is of the subject as that is now.
    Show show;
    Listing rows;
    IdVec hottest;
    size_t margin;

    List list;
    size_t shift;            // Columns scrolled off at the left.
    IdVec jumped;            // The rows from which jumps were followed.
    uint64_t wanted;         // The address for the cursor of the next annotation, or 0.
    SourcePlace wanted_line; // Likewise, without an address.
    bool moved;              // The user has placed the cursor.
} Visit;

// Retains the analysis and takes over the subject.
Visit visit_make(Analysis *analysis, Subject subject);

// Restates the subject in a new analysis. Returns false if the function is no longer there.
bool visit_translate(Visit *visit, Analysis *analysis);

// Both keep the cursor on the same code, as far as the new rows have it. The annotation is taken over.
void visit_adopt(Visit *visit, Annotation *annotation, Show show);
void visit_show(Visit *visit, Show show);

// Puts the cursor on a row, in the middle of the window unless it can be seen already.
void visit_go(Visit *visit, size_t row);

// NULL if there are no rows.
const ListingRow *visit_row(const Visit *visit);

// The row of an instruction or, where only source is shown, of its line; or NO_ID.
uint32_t visit_find_instruction(const Visit *visit, uint32_t instruction);

// The subject for a function that is called or inlined here: on a call path, only the calls that continue it.
Subject visit_callee(const Visit *visit, FunctionId callee);

void visit_free(Visit *visit);
