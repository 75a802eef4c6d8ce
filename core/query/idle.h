// The idle task. A recording of a whole machine samples it like any process, so it often leads the tree.
#pragma once

#include "core/query/analysis.h"

// Its row at the top of the tree if that holds a tenth of the selection or more; otherwise NO_ID.
NodeId idle_node(const Analysis *analysis);
