// A Firefox profile counts an ELF file's addresses from where its first segment is loaded, and a recording counts them
// from the start of the file. The two differ for some linkers, such as lld, and only the file can say by how much.
#pragma once

#include "core/model/recording.h"
#include "loaders/symbols/search_paths.h"

typedef struct {
    uint64_t start, size, file_offset;
} CodeSegment;

typedef VEC(CodeSegment) CodeSegments;

// Looks for the binary with that build id at its path, under --sysroot and in each --debug-dir. Returns why it was not
// found, or none.
Cause firefox_elf_segments(Str path, const BuildId *id, const SearchPaths *paths, CodeSegments *segments);

// False if no segment holds the address.
bool firefox_elf_offset(const CodeSegments *segments, uint64_t address, uint64_t *offset);
