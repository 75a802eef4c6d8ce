#include "loaders/formats/perf/attr.h"

enum {
    TYPE_HARDWARE,
    TYPE_SOFTWARE,
    TYPE_TRACEPOINT,
    TYPE_CACHE,
    TYPE_RAW,
    TYPE_BREAKPOINT
};

enum {
    SOFTWARE_CPU_CLOCK = 0,
    SOFTWARE_TASK_CLOCK = 1,
    SOFTWARE_PAGE_FAULTS = 2,
    SOFTWARE_SWITCHES = 3,
    SOFTWARE_MINOR_FAULTS = 5,
    SOFTWARE_MAJOR_FAULTS = 6,
    SOFTWARE_DUMMY = 9,
    SOFTWARE_BPF_OUTPUT = 10
};

enum {
    FLAG_INHERIT = 1,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQUENCY = 10,
    FLAG_ENABLE_ON_EXEC = 12,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_EXCLUDE_CALLCHAIN_USER = 22,
    FLAG_USE_CLOCKID = 25,
    FLAG_CONTEXT_SWITCH = 26,
    FLAG_WRITE_BACKWARD = 27
};

enum {
    CLOCK_ID_MONOTONIC = 1
};

// The flags are C bit-fields, which a big-endian compiler lays out from the top bit down.
static bool flag(const Cursor *bytes, uint64_t flags, unsigned bit) {
    return flags >> (bytes->big_endian ? 63 - bit : bit) & 1;
}

PerfAttr attr_parse(Cursor bytes) {
    PerfAttr attr = {.type = cursor_u32(&bytes)};
    cursor_skip(&bytes, 4);
    attr.config = cursor_u64(&bytes);
    attr.period = cursor_u64(&bytes);
    attr.sample_type = cursor_u64(&bytes);
    attr.read_format = cursor_u64(&bytes);
    uint64_t flags = cursor_u64(&bytes);
    cursor_seek(&bytes, 64);
    uint64_t own_event = cursor_u64(&bytes) - OWN_EVENT_MARK;
    attr.branch_sample_type = cursor_u64(&bytes);
    attr.user_registers = cursor_u64(&bytes);
    attr.stack_copy = cursor_u32(&bytes);
    uint32_t clock = cursor_u32(&bytes);
    cursor_seek(&bytes, 108);
    uint16_t depth_limit = cursor_u16(&bytes);

    attr.depth_limit = depth_limit ? depth_limit : DEFAULT_DEPTH_LIMIT;
    attr.inherited = flag(&bytes, flags, FLAG_INHERIT);
    attr.by_frequency = flag(&bytes, flags, FLAG_FREQUENCY);
    attr.has_trailer = flag(&bytes, flags, FLAG_SAMPLE_ID_ALL);
    attr.without_kernel = flag(&bytes, flags, FLAG_EXCLUDE_KERNEL);
    attr.without_user_chain = flag(&bytes, flags, FLAG_EXCLUDE_CALLCHAIN_USER);
    attr.monotonic_clock = flag(&bytes, flags, FLAG_USE_CLOCKID) && clock == CLOCK_ID_MONOTONIC;
    attr.overwrites = flag(&bytes, flags, FLAG_WRITE_BACKWARD);
    attr.has_switch_records = flag(&bytes, flags, FLAG_CONTEXT_SWITCH);
    attr.starts_on_exec = flag(&bytes, flags, FLAG_ENABLE_ON_EXEC);
    attr.own_event = attr.type == TYPE_SOFTWARE && own_event < OWN_EVENT_COUNT ? (OwnEvent)own_event : OWN_NONE;
    return attr;
}

static const char *standard_name(const PerfAttr *attr) {
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
    static const char *const software[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                           "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                           "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
    // On hybrid CPUs the upper half of a hardware event's configuration picks the kind of core.
    if (attr->type == TYPE_HARDWARE && (uint32_t)attr->config < COUNT_OF(hardware))
        return hardware[(uint32_t)attr->config];
    return attr->type == TYPE_SOFTWARE && attr->config < COUNT_OF(software) ? software[attr->config] : NULL;
}

void attr_describe(const PerfAttr *attr, StrBuf *out) {
    static const char *const kinds[] = {"hardware", "software", "tracepoint", "cache", "raw", "breakpoint"};
    unsigned long long config = attr->config;
    if (attr->name.len)
        strbuf_add(out, attr->name);
    else if (standard_name(attr))
        strbuf_add_text(out, standard_name(attr));
    else if (attr->type < COUNT_OF(kinds))
        strbuf_printf(out, "%s:0x%llx", kinds[attr->type], config);
    else
        strbuf_printf(out, "pmu%u:0x%llx", attr->type, config);
}

static bool is_software(const PerfAttr *attr, uint64_t config) {
    return attr->type == TYPE_SOFTWARE && attr->config == config;
}

static bool is_timer(const PerfAttr *attr) {
    return is_software(attr, SOFTWARE_CPU_CLOCK) || is_software(attr, SOFTWARE_TASK_CLOCK);
}

bool attr_counts_switches(const PerfAttr *attr) {
    return is_software(attr, SOFTWARE_SWITCHES);
}

bool attr_is_off_cpu(const PerfAttr *attr) {
    return is_software(attr, SOFTWARE_BPF_OUTPUT) && str_starts(attr->name, "offcpu-time");
}

// A hybrid CPU has an event of cycles for each kind of core.
bool attr_follows_cpu_time(const PerfAttr *attr, const PerfAttr *all, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_timer(&all[i]))
            return attr == &all[i];
    return (attr->type == TYPE_HARDWARE && (uint32_t)attr->config == 0) || str_contains(attr->name, "/cycles");
}

Unit attr_unit(const PerfAttr *attr) {
    return is_timer(attr) || str_starts(attr->name, "offcpu-time") ? UNIT_NANOSECONDS : UNIT_EVENTS;
}

uint32_t attr_event_flags(const PerfAttr *attr) {
    bool faults = is_software(attr, SOFTWARE_PAGE_FAULTS) || is_software(attr, SOFTWARE_MINOR_FAULTS) ||
                  is_software(attr, SOFTWARE_MAJOR_FAULTS);
    return (attr_is_off_cpu(attr) ? EVENT_MEASURED : 0u) | (attr->sample_type & SAMPLE_TIME ? EVENT_HAS_TIME : 0u) |
           (is_timer(attr) ? EVENT_TIMER : 0u) | (faults ? EVENT_EXACT_IP : 0u);
}

CallGraph attr_call_graph(const PerfAttr *attr) {
    if (attr->sample_type & SAMPLE_STACK_USER && attr->sample_type & SAMPLE_REGS_USER)
        return CALL_GRAPH_DWARF;
    if (attr->sample_type & SAMPLE_BRANCH_STACK && attr->branch_sample_type & BRANCH_CALL_STACK)
        return CALL_GRAPH_LBR;
    return attr->sample_type & SAMPLE_CALLCHAIN || attr_is_off_cpu(attr) ? CALL_GRAPH_FP : CALL_GRAPH_NONE;
}

bool attr_is_tracepoint(const PerfAttr *attr) {
    return attr->type == TYPE_TRACEPOINT;
}

bool attr_is_dummy(const PerfAttr *attr) {
    return is_software(attr, SOFTWARE_DUMMY) || attr->own_event;
}
