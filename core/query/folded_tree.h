// The last step of an analysis: the tree as the user's code sees it. Each of the user's functions hangs under the
// nearest one above it, whatever library frames lay between, and recursion is folded as recursion.h says. What a
// library does by itself lies under one node for each call into it, or with LIBRARIES_HIDE belongs to the caller.
#pragma once

#include "core/query/owners.h"
#include "core/query/transformed_tree.h"

// A link after `earlier`, which may be NULL and is retained. It has `marks`.
TransformedTree *folded_tree_make(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                  const Owners *owners, LibraryMode libraries);
