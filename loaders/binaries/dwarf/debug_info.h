// Inline frames and lines from a binary's DWARF, with its dwz, .dwo and .dwp files. Only the units that hold a wanted
// address are read. Any thread may call any function but debug_info_free.
#pragma once

#include "core/model/symbols.h"
#include "loaders/binaries/elf/elf_file.h"
#include "loaders/binaries/locate/search_paths.h"

typedef struct DebugInfo DebugInfo;

typedef struct {
    uint32_t first, count; // No frames if the DWARF says nothing of the address.
    bool incomplete;       // A part of the DWARF is missing or damaged, so inline frames may be missing.
} DebugRun;

// A run is outermost first. Each frame has the line of its call of the next, and the last has the address's own. Only
// the outermost can lack a name.
typedef struct {
    DebugRun *runs; // For each address.
    VEC(NamedFrame) frames;
} DebugFrames;

// `shared` is the dwz file, or NULL. All arguments must outlive the result.
DebugInfo *debug_info_new(const ElfFile *debug, const ElfFile *shared, const char *binary_path,
                          const SearchPaths *paths);

// The addresses may be in any order; ask for many at once, as each call reads their units anew. Texts are put in the
// arena. When cancelled, the remaining addresses get no frames.
DebugFrames debug_info_frames(DebugInfo *info, const uint64_t *addresses, size_t count, Arena *arena,
                              Progress *progress);
void debug_frames_free(DebugFrames *frames);

// How many .dwo files have been looked for in vain. Adds the paths tried for the first few.
size_t debug_info_missing_parts(DebugInfo *info, StrBuf *evidence);

// Accepts NULL.
void debug_info_free(DebugInfo *info);
