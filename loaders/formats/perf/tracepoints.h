// The kernel's descriptions of tracepoints, which give their names and the layout of their raw data.
#pragma once

#include "loaders/formats/perf/file.h"

typedef struct {
    uint32_t offset, size; // The size is 0 if there is no such field.
} TracepointField;

// Gives each tracepoint its format and, if it has none, its name. Older piped recordings have no other.
void tracepoints_name(PerfFile *file);

// A field of up to eight bytes.
TracepointField tracepoints_field(Str format, const char *name);

// 0 if the data is too short.
uint64_t tracepoints_read(TracepointField field, Cursor raw);

// Whether this is the sched_switch of `simpleperf record --trace-offcpu`, which has no description.
bool tracepoints_is_simpleperf_switch(const PerfFile *file, const PerfAttr *attr);
