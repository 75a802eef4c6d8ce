// The container: a perf.data in file, pipe or directory form, opened as its events, its features and its runs of
// records. In pipe form the events and features are records too, and are added as they are met.
#pragma once

#include "loaders/formats/perf/attr.h"
#include "loaders/input/input.h"

#define PIPE_HEADER_SIZE 16u

typedef struct {
    const Input *input;
    size_t from, to;
} PerfStream;

typedef struct {
    bool big_endian, piped;
    bool unfinished;     // The recorder never completed the header.
    bool cut_short;      // The file is shorter than its header says.
    bool timed;          // Records have times. Otherwise only their order in the file is known.
    bool reads_counters; // Some event's samples carry running totals.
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

// For the pipe form, when its records will arrive later. `start` is what has come so far. The file gets no streams.
bool file_open_pipe(PerfFile *file, Str start, Error *error);

void file_close(PerfFile *file);

// These take the body of a record of the pipe form, and return false if it is malformed.
bool file_add_attr(PerfFile *file, Cursor body);
bool file_add_feature(PerfFile *file, Cursor body);

// The index of the attr that owns an id, or NO_ID.
uint32_t file_find_attr(const PerfFile *file, uint64_t id);

// True if every event leaves out what happens in the kernel.
bool file_is_user_only(const PerfFile *file);

// True if the records are known not to come in rounds: with `--overwrite` and with `--threads`.
bool file_is_unordered(const PerfFile *file);

// A copy of the bytes that are left, which lasts as long as the file.
Cursor file_keep(PerfFile *file, Cursor bytes);
