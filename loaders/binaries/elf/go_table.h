// The table of functions from which Go's runtime prints its tracebacks. Stripping leaves it in place, and Go writes no
// .eh_frame, so nothing else tells a stripped program's functions apart. The layout is that of Go 1.18 and later.
#pragma once

#include "loaders/binaries/elf/symbol_table.h"

// It borrows the file's bytes, and any thread may read it.
typedef struct {
    uint64_t text; // Functions lie at offsets from this address.
    size_t count;
    Cursor functions, names;
} GoTable;

// Empty for a file that has none, or whose table does not say where its code lies.
GoTable go_table_open(const ElfFile *file);
bool go_table_find(const GoTable *table, uint64_t address, Symbol *symbol);
