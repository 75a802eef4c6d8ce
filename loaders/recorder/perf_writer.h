// Writes records as a perf.data file. It leaves room on the disk for the program that is being recorded, and what has
// been written opens, whether the disk fills up or the process is killed.
#pragma once

#include "loaders/formats/perf/layout.h"
#include "loaders/recorder/perf_header.h"

// The content of each feature; a NULL `ptr` for one that is absent.
typedef struct {
    Str content[FEATURE_COUNT];
} PerfFeatures;

// The free space that a recording leaves on its disk.
typedef struct {
    int fd;
    uint64_t bytes;
} DiskReserve;

// It is 64 MB, or half of what is free now if that is less.
DiskReserve disk_reserve_new(int fd);
bool disk_reserve_allows(const DiskReserve *reserve, uint64_t bytes);

typedef struct PerfWriter PerfWriter;

// The descriptor is of an empty regular file. `head` is all that goes before the records, from the PerfFileHeader on.
PerfWriter *perf_writer_new(int fd, Str head, bool compresses);

// Adds whole records. Fails, with errno set, once there is no more room or a write has failed. Nothing is added after
// that.
bool perf_writer_add(PerfWriter *writer, Str records);

// The size of the file so far.
uint64_t perf_writer_size(const PerfWriter *writer);

// Completes the file as far as there is room, and releases the writer. Fails, with errno set, if it holds no record.
bool perf_writer_finish(PerfWriter *writer, PerfFeatures *features);
