// The container: a perf.data in file, pipe or directory form, opened as its events, its features and its runs of
// records. In pipe form the events and features are records too, and are added as they are met.
#pragma once

#include "loaders/formats/perf/attr.h"
#include "loaders/input/input.h"

typedef struct {
    const Input *input;
    size_t from, to;
} PerfStream;

typedef struct {
    bool big_endian, piped;
    bool unfinished; // The recorder never completed the header.
    bool cut_short;  // The file is shorter than its header says.
    VEC(PerfAttr) attrs;
    IdMap attr_of_id;
    Cursor features[FEATURE_COUNT]; // Empty where absent.
    VEC(PerfStream) streams;
    VEC(Input *) members; // The files of a directory.
    char *unread_member;  // Why one of them could not be opened, or NULL.
    Arena arena;
} PerfFile;

// True for a perf.data of any version or form.
bool file_recognised(const Input *input);

// The file is to be closed either way.
bool file_open(PerfFile *file, const Input *input, Error *error);
void file_close(PerfFile *file);

// These take the body of a record of the pipe form, and return false if it is malformed.
bool file_add_attr(PerfFile *file, Cursor body);
bool file_add_feature(PerfFile *file, Cursor body);

// The index of the attr that owns an id, or NO_ID.
uint32_t file_find_attr(const PerfFile *file, uint64_t id);

// True if every event leaves out what happens in the kernel.
bool file_is_user_only(const PerfFile *file);

// A copy of the bytes that are left, which lasts as long as the file.
Cursor file_keep(PerfFile *file, Cursor bytes);
