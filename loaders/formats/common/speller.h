// Spells the nodes of a tree so that spelling_parse reads the same frames back. The result is inert, holds no semicolon
// and does not end in a number. It is the bare name wherever that is enough.
#pragma once

#include "core/query/analysis.h"

typedef struct {
    const Analysis *analysis;
    bool modules, marks; // Whether to write them for named frames.
    Str *spellings;      // For each function; empty until it is needed.
    Arena arena;
    StrBuf text, scratch;
} Speller;

Speller speller_open(const Analysis *analysis);
void speller_add_node(Speller *speller, NodeId node, StrBuf *out);
void speller_close(Speller *speller);
