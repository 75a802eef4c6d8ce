// A raw trace of Event Tracing for Windows, as wpr, xperf and PerfView write it.
#include "loaders/formats/etw/events.h"
#include "loaders/formats/etw/trace.h"

static Sniff etl_sniff(const Input *input) {
    EtlHeader header;
    return etl_read_header(input, &header) ? SNIFF_SURE : SNIFF_NO;
}

static bool etl_load(const Load *load, Error *error) {
    Trace *trace = trace_new(load);
    bool ok = trace_read(trace, load->input, error) && trace_finish(trace, error);
    trace_free(trace);
    return ok;
}

const Format etl_format = {
    .name = "etl",
    .summary = "a Windows trace from wpr, xperf or PerfView",
    .sniff = etl_sniff,
    .load = etl_load,
};
