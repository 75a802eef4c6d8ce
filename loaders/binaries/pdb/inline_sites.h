// The calls that were inlined into one procedure, decoded so that the chain at any address is quickly found.
#pragma once

#include "loaders/binaries/pdb/compiland.h"

// A run of code that is at one line of an inlined function, or in a call that this line makes.
typedef struct {
    Span span;
    uint32_t depth;        // 0 for a call that the procedure itself makes.
    uint32_t site, parent; // Number the calls within the procedure. The parent is NO_ID at depth 0.
    uint32_t inlinee;      // The function's id.
    PdbLine source;
} InlineSpan;

// Zeroed, it is empty.
typedef struct {
    const Procedure *procedure;
    VEC(InlineSpan) spans; // By depth, then by address.
    IdVec depth_ends;      // Where the spans of each depth end.
} InlineSites;

// Replaces the content. The compiland's lines must have been read.
void inline_sites_read(InlineSites *sites, const Compiland *compiland, const Procedure *procedure);

// The call that `caller` makes at the address, or with NULL the one that the procedure makes. NULL if there is none.
const InlineSpan *inline_sites_callee(const InlineSites *sites, const InlineSpan *caller, uint32_t address);

void inline_sites_free(InlineSites *sites);
