// CPU time. A timer needs no hardware counters, and its samples weigh nanoseconds. This event also reports the
// processes and their maps, for all.
#include "loaders/recorder/obstacle.h"
#include "loaders/recorder/probe.h"
#include "loaders/system/procfs.h"

enum {
    RING_BYTES = 4 << 20
};

static unsigned choose_frequency(Probes *probes) {
    int64_t most = 0;
    if (!procfs_kernel_setting("perf_event_max_sample_rate", &most) || probes->frequency <= most)
        return probes->frequency;
    strbuf_printf(&probes->notes, "sampling at %u Hz, the most that kernel.perf_event_max_sample_rate allows\n",
                  (unsigned)most);
    return (unsigned)most;
}

// Capabilities lift the limits on sampling the kernel, so the only test is to try.
static void *open_probe(Probes *probes) {
    RecordedEvent event = {"cpu-clock", events_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK),
                           .rings = events_add_rings(probes->events, RING_BYTES), .whole_cpus = probes->whole_machine};
    struct perf_event_attr *attr = &event.attr;
    events_attr_add_stacks(attr, probes->has_deep_stacks ? 2 * STACK_COPY_BYTES : STACK_COPY_BYTES);
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->sample_freq = choose_frequency(probes);
    attr->freq = attr->exclude_idle = 1;
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = attr->ksymbol = 1;
    attr->comm = attr->comm_exec = attr->task = 1;
    attr->enable_on_exec = probes->starts_on_exec;
    probes->cpu_event = events_add(probes->events, event);
    if (probes->cpu_event != NO_ID)
        return probes;
    attr->exclude_kernel = attr->exclude_callchain_kernel = attr->exclude_hv = 1;
    attr->ksymbol = 0;
    probes->cpu_event = events_add(probes->events, event);
    if (probes->cpu_event == NO_ID)
        return NULL;
    strbuf_printf(&probes->notes,
                  "time in the kernel is left out; to have it, first run: %ssysctl "
                  "kernel.perf_event_paranoid=1\n",
                  obstacle_sudo());
    return probes;
}

const Probe samples_probe = {.open = open_probe};
