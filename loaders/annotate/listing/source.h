// Finds the source file that debug info names, and reads it.
#pragma once

#include "core/base/arena.h"
#include "core/model/recording.h"
#include "loaders/binaries/locate/search_paths.h"

typedef enum {
    SOURCE_MISSING,
    SOURCE_FOUND,
    SOURCE_NEWER // It has changed since the binary was built, so its lines may have moved.
} SourceState;

// Everything lies in the arena that it was read into.
typedef struct {
    const char *recorded; // The path in the debug info.
    const char *path;     // Where it was found, or NULL.
    SourceState state;
    bool is_kept; // The lines are those of a copy from when it was recorded, as the file has changed or gone since.
    const Str *lines;
    size_t line_count;
} SourceFile;

typedef struct {
    const SearchPaths *paths;
    const char *binary_path, *profile_path; // Or "".
    int64_t built_at;                       // In seconds since 1970, or 0.
    const BuildId *build;                   // Or NULL.
} SourceSearch;

// Tries the source maps, the sysroot, the path itself, the binary's directory, the profile's, and for Rust's standard
// library the rustup toolchain of the same commit. A copy that was kept of it goes before all but a source map.
SourceFile source_read(const SourceSearch *search, const char *recorded, Arena *arena);

// Adds a sentence if the file is missing or has changed; otherwise nothing.
void source_describe_problem(const SourceFile *file, StrBuf *out);

// Adds a line, counted from 1, with its tabs as spaces. Nothing if there is no such line.
void source_add_line(const SourceFile *file, uint32_t number, StrBuf *out);

// "missing", "found" or "newer".
const char *source_state_name(SourceState state);
