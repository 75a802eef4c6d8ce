// An event's attributes, which say what was counted and how its records are laid out.
#pragma once

#include "core/base/cursor.h"
#include "core/model/recording.h"
#include "loaders/formats/perf/layout.h"

#define ATTR_SMALLEST_SIZE 64u

typedef enum {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR
} CallGraph;

typedef struct {
    uint32_t type;
    uint64_t config;
    uint64_t period; // Or the frequency.
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    uint32_t stack_copy;  // In bytes.
    uint32_t depth_limit; // Of a call chain.
    bool by_frequency, inherited, has_trailer, monotonic_clock, without_kernel, without_user_chain, overwrites;
    bool has_switch_records, starts_on_exec;
    OwnEvent own_event;
    Str name;   // As the file gives it, or empty.
    Str format; // The kernel's description of a tracepoint, or empty.
} PerfAttr;

// The cursor holds one attr of any size: missing fields are zero, and newer ones are ignored.
PerfAttr attr_parse(Cursor bytes);

// The name from the file, or else one made from the type and configuration.
void attr_describe(const PerfAttr *attr, StrBuf *out);

Unit attr_unit(const PerfAttr *attr);
// The EVENT_ flags that follow from what is counted.
uint32_t attr_event_flags(const PerfAttr *attr);
CallGraph attr_call_graph(const PerfAttr *attr);
bool attr_is_tracepoint(const PerfAttr *attr);
bool attr_counts_switches(const PerfAttr *attr);
// The waits of `perf record --off-cpu`.
bool attr_is_off_cpu(const PerfAttr *attr);
// Whether its samples are those, among `all`, that best show where the CPU time went: a timer's, or else cycles'.
bool attr_follows_cpu_time(const PerfAttr *attr, const PerfAttr *all, size_t count);
// A dummy event measures nothing. It carries the records of processes and maps, or serves wall-time.
bool attr_is_dummy(const PerfAttr *attr);
