// Wraps the recorder's records as perf.data: in the pipe form, which needs no file, or as a compressed file.
#pragma once

#include "loaders/recorder/events.h"

#include <stdio.h>

// What goes before the records in the pipe form: the header, the events and the description of the machine.
void perf_writer_pipe_header(const Events *events, StrBuf *out);

typedef struct PerfWriter PerfWriter;

// The stream is an empty regular file. The events must outlive the writer. Should the process be killed, what has
// been added so far is a recording that opens.
PerfWriter *perf_writer_new(FILE *stream, const Events *events);

// Adds one drain's records. Fails, with errno set, if this or an earlier write did.
bool perf_writer_add(PerfWriter *writer, Str records);

// The size of the file so far.
uint64_t perf_writer_size(const PerfWriter *writer);

// Completes the file and releases the writer. `jit_files` is the content of that feature, and may be empty. Fails,
// with errno set, if any write did.
bool perf_writer_finish(PerfWriter *writer, Str jit_files);
