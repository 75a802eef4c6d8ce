// perf.data, as `perf record` and simpleperf write it. docs/formats.md says what is read and how.
#include "loaders/formats/perf/file.h"
#include "loaders/formats/perf/reader.h"

static Sniff sniff_perf(const Input *input) {
    return file_recognised(input) ? SNIFF_SURE : SNIFF_NO;
}

const Format perf_format = {
    .name = "perf",
    .summary = "perf.data from Linux perf",
    .sniff = sniff_perf,
    .load = perf_read_file,
    .grows = true,
};
