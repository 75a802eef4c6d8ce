// Split DWARF. The binary keeps a skeleton of each unit, with its addresses and lines; the functions are in a .dwo file
// for each unit, or in one .dwp package for all. A part is taken only if it bears the skeleton's id.
#pragma once

#include "loaders/binaries/dwarf/debug_unit.h"
#include "loaders/binaries/locate/search_paths.h"

// What all the skeletons of one debug file have in common. The first three fields must be set.
typedef struct {
    const SearchPaths *paths;
    const char *debug_path, *binary_path;

    Once once;
    ElfFile *package;
    IdMap package_rows; // By unit id.
    StrBuf evidence;
} SplitSearch;

// One skeleton's other half. Zeroed at first.
typedef struct {
    Once once;
    ElfFile *elf; // NULL if it is in the package.
    DebugFile file;
    DebugUnit *unit;
    StrBuf evidence;
} SplitUnit;

// The opened unit that a skeleton stands for, or NULL. Any thread may ask.
DebugUnit *split_unit_find(SplitUnit *split, SplitSearch *search, const DebugUnit *skeleton);

void split_unit_free(SplitUnit *split);
void split_search_free(SplitSearch *search);
