// The .mm_profdata file that rustc -Zself-profile writes through the measureme library, in versions 8 and 9.
//
// The file is pages of three interleaved streams: events, strings, and an index from virtual ids to strings. Events are
// in the order in which they ended. A file that was cut gives the events and strings that it has.
#pragma once

#include "core/base/hash.h"
#include "loaders/input/input.h"

#define MEASUREME_MAGIC "MMPD"
#define MEASUREME_METADATA 100000001u // The id of a JSON object that describes the process.
#define MEASUREME_ARGUMENT '\x1e'     // Comes before each argument in a label.

typedef struct {
    uint64_t kind, label; // String ids.
    uint32_t thread;
    bool is_interval;   // Otherwise an instant or a number, which has no times.
    int64_t start, end; // Nanoseconds since the profiler began.
} MeasuremeEvent;

typedef struct {
    unsigned version;
    size_t event_count;
    bool cut; // The file ends within a page, or has a page of no known stream.
    StrBuf events, strings;
    IdMap addresses; // Of the strings that have virtual ids.
} Measureme;

// Copies what it needs of the input. The result is to be released either way.
bool measureme_open(Measureme *file, const Input *input, Error *error);

MeasuremeEvent measureme_event(const Measureme *file, size_t index);

// Replaces `out` with the string, or the start of a very long one. It is empty if the file lacks it.
Str measureme_string(const Measureme *file, uint64_t id, StrBuf *out);

void measureme_close(Measureme *file);
