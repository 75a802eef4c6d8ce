// What perf.data says beside the records: the events, and the features, which describe the machine and the run.
#pragma once

#include "loaders/recorder/events.h"

typedef struct {
    uint64_t offset, size;
} FileSpan;

typedef struct {
    uint64_t magic, size, attr_entry_size;
    FileSpan attrs, data, unused;
    uint64_t features[4];
} PerfFileHeader;

// All that goes before the records in the pipe form.
void perf_header_for_pipe(const Events *events, StrBuf *out);

// The same for a file. It holds the features too, so that a file which is never finished loses none of them.
void perf_header_for_file(const Events *events, StrBuf *out);

// The content of a feature. Nothing is added for one that is not written.
void perf_header_feature(const Events *events, unsigned feature, StrBuf *out);

// The content of a feature that is a text, and of the one that is our command line.
void perf_header_text(StrBuf *out, Str text);
void perf_header_command_line(StrBuf *out);

// A feature as a record of the pipe form. Nothing is added if it is empty, or too long for a record.
void perf_header_feature_record(unsigned feature, Str content, StrBuf *out);
