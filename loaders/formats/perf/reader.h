// Reads perf records in one pass, from a file or from bytes that are handed in as they arrive. Records are put in time
// order round by round, and samples are unwound as soon as their round is final.
//
// A record can come too late for that: a mapping after the samples in it, say. The reader then goes on as well as it
// can, and is no longer exact. A file is read again in that case, with all the other records taken before any sample.
#pragma once

#include "loaders/formats/common/format.h"

typedef struct PerfReader PerfReader;

// Loads `load->input`.
bool perf_read_file(const Load *load, Error *error);

// Whether bytes that start like this are a stream for perf_reader_add. It takes PIPE_HEADER_SIZE bytes to tell.
bool perf_reader_accepts(Str start);

// For a stream in perf's pipe format. Of an endless one, old samples are thinned and what has ended is forgotten, so
// its memory is bounded. The load must outlive the reader; the bytes of its input are not used.
PerfReader *perf_reader_new(const Load *load, bool is_endless);

// The bytes may be cut anywhere, and are copied.
bool perf_reader_add(PerfReader *reader, const void *bytes, size_t size, Error *error);

// A partial recording of the rounds that are final, or NULL while they hold no sample.
Recording *perf_reader_snapshot(PerfReader *reader);

// There are no more bytes, so all rounds are final.
void perf_reader_close_stream(PerfReader *reader);

// Ends a stream that is not endless. Returns true if the builder now holds what perf_read_file would make of its bytes.
bool perf_reader_finish(PerfReader *reader);

// To be called after the load was given other binaries: the samples to come are unwound with those.
void perf_reader_renew(PerfReader *reader);

// Accepts NULL.
void perf_reader_free(PerfReader *reader);
