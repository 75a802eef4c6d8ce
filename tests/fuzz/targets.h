// The fuzz targets: one for each format of the table, and one for each parser of files that a profile refers to.
// Each takes its bytes all the way to the reports and exports, and aborts where a result does not add up.
#pragma once

#include "core/base/str.h"

// Returns NULL past the last.
const char *target_name(size_t index);

// Aborts for an unknown name.
void target_run(const char *name, Str bytes);

// Aborts, and says `what` is wrong, unless the condition holds.
void target_require(bool holds, const char *what);

// Writes a file at `path` in a directory that is removed at exit. Returns the whole path, to be released with free().
char *target_write_file(const char *path, Str bytes);
const char *target_directory(void);

// The parsers of referred files; each is named like its target.
void target_elf(Str bytes);
void target_pdb(Str bytes);
void target_pe(Str bytes);
void target_kallsyms(Str bytes);
void target_jit_map(Str bytes);
void target_jitdump(Str bytes);
void target_code(Str bytes);
void target_objdump(Str bytes);
