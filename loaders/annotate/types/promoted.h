// Arguments that the optimiser replaced. Given `&Vec<T>`, a private function may be passed the vector's pointer and
// length instead, and DWARF then says nothing of either.
#pragma once

#include "loaders/annotate/types/variables.h"

// If the parameters that have no place at the entry hold pointers to just one type between them, an argument register
// that no variable claims, and that is used as an address, can only be such a pointer. This adds bindings that say so.
void promoted_add_bindings(Types *types, DebugIndex *index, Dwarf_Die *function, uint64_t entry,
                           VariableBindings *bindings);
