#include "loaders/formats/etw/trace.h"

#include "loaders/formats/etw/lifetimes.h"
#include "loaders/formats/etw/stacks.h"
#include "loaders/formats/etw/switches.h"

#include <inttypes.h>

#define SECONDS_FROM_1601_TO_1970 11644473600
#define NANOSECONDS_PER_SECOND 1000000000u
#define NANOSECONDS_PER_FILETIME 100u
#define SAME_BOOT_SECONDS 60u
#define IDLE_PID 0u
#define SYSTEM_PID 4u
#define HOW_TO_RECORD "record with `wpr -start CPU -filemode`, run the program, then `wpr -stop trace.etl`"

// What the files of one boot of one machine say. Only within that do times, ids and addresses mean the same.
typedef struct {
    EtlHeader header; // Of the first file; it has no pointer size while there is none.
    Lifetimes lifetimes;
    ImageMap images;
    DotnetMethods methods;
    Samples samples;
} Boot;

struct Trace {
    const Load *load;
    Boot boot;
    EventId event; // NO_ID until there is a sample.
    uint64_t idle_samples, undefined_keys, lost_events, lost_buffers;
    bool damaged, has_wall_time;
};

Trace *trace_new(const Load *load) {
    Trace *trace = memory_zeroed(1, sizeof *trace);
    trace->load = load;
    trace->event = NO_ID;
    return trace;
}

static void boot_free(Boot *boot) {
    lifetimes_free(&boot->lifetimes);
    image_map_free(&boot->images);
    dotnet_free(&boot->methods);
    samples_free(&boot->samples);
    *boot = (Boot){0};
}

// Each event is of use to one of these at most, so none sees a payload that another has read from.
static void boot_note(void *context, EtlEvent *event) {
    Boot *boot = context;
    samples_note(&boot->samples, event);
    lifetimes_note(&boot->lifetimes, event);
    image_map_note(&boot->images, event);
    dotnet_note(&boot->methods, event);
}

static uint64_t nanoseconds(const EtlHeader *header, uint64_t ticks) {
    uint64_t rate = header->ticks_per_second;
    return rate ? ticks / rate * NANOSECONDS_PER_SECOND + ticks % rate * NANOSECONDS_PER_SECOND / rate : 0;
}

static Str task_name(const Boot *boot, const EtwTask *task) {
    return task ? strpool_str(&boot->lifetimes.names, task->name) : (Str){0};
}

static ThreadId add_thread(const Trace *trace, uint32_t tid, uint32_t pid_of_stack, uint64_t time) {
    const Boot *boot = &trace->boot;
    const EtwTask *thread = lifetimes_find(&boot->lifetimes.threads, tid, time);
    uint32_t pid = thread ? thread->pid : pid_of_stack;
    const EtwTask *process = lifetimes_find(&boot->lifetimes.processes, pid, time);
    return builder_thread(trace->load->builder, pid, tid, task_name(boot, process), task_name(boot, thread));
}

// The idle thread is switched to, and wakes others, without being a thread of the recording.
static PlacedSample place_sample(const Trace *trace, StackMaker *maker, const EtlSample *raw) {
    const Boot *boot = &trace->boot;
    PlacedSample placed = {raw, nanoseconds(&boot->header, raw->moment.time), NO_ID, NO_ID, .stack = NO_ID};
    if (raw->role == ETL_SWITCH && raw->other_tid)
        placed.old_thread = add_thread(trace, raw->other_tid, NO_ID, raw->moment.time);
    if (raw->role != ETL_CPU_SAMPLE && (!raw->moment.tid || raw->moment.tid == NO_ID || raw->in_interrupt))
        return placed;
    const EtwTask *thread = lifetimes_find(&boot->lifetimes.threads, raw->moment.tid, raw->moment.time);
    uint32_t pid = thread ? thread->pid : raw->pid;
    bool kernel_only = pid == IDLE_PID || pid == SYSTEM_PID || (thread && thread->kernel_only);
    placed.thread = add_thread(trace, raw->moment.tid, raw->pid, raw->moment.time);
    placed.thread_born = thread && thread->starts ? nanoseconds(&boot->header, thread->time) : 0;
    // The stack has the id of the process whose memory the thread was attached to.
    if (raw->role == ETL_CPU_SAMPLE || raw->address)
        placed.stack = stack_maker_add(maker, raw, raw->pid == NO_ID ? pid : raw->pid, kernel_only);
    return placed;
}

static void add_sample(Trace *trace, StackMaker *maker, Switches *switches, const EtlSample *raw) {
    const Samples *samples = &trace->boot.samples;
    Builder *builder = trace->load->builder;
    PlacedSample placed = place_sample(trace, maker, raw);
    uint64_t period = samples->interval_varies ? 0 : (uint64_t)samples->interval * NANOSECONDS_PER_FILETIME;
    if (raw->role == ETL_CPU_SAMPLE) {
        builder_sample(
            builder, trace->event,
            &(Sample){placed.stack, placed.thread, raw->count, placed.time, .merged = raw->count > 1 ? raw->count : 0});
        builder_source(builder)->cpu_time += period * raw->count;
    }
    if (switches)
        switches_add(switches, &placed, period);
}

static void describe_boot(const Boot *boot, Builder *builder) {
    const EtlHeader *header = &boot->header;
    builder_fact(builder, "System", "Windows %u.%u.%" PRIu32 ", %u-bit, %" PRIu32 " processors", header->major_version,
                 header->minor_version, header->build, header->pointer_size * 8u, header->processors);
    if (boot->samples.packed_switches)
        builder_note(builder, "Context switches in the compact form are not read. For wall-time, record without "
                              "COMPACT_CSWITCH.");
    if (boot->samples.interval_varies)
        builder_note(builder, "The sampling interval changed during the trace, so samples stand for unequal times.");
    else if (boot->samples.interval)
        builder_fact(builder, "Interval", "%g ms", boot->samples.interval * 1000.0 / FILETIMES_PER_SECOND);
    if (header->ended_at)
        builder_source(builder)->recorded_at =
            (int64_t)(header->ended_at / FILETIMES_PER_SECOND) - SECONDS_FROM_1601_TO_1970;
}

static bool add_samples(Trace *trace, Error *error) {
    Boot *boot = &trace->boot;
    const Load *load = trace->load;
    progress_begin(load->progress, "Joining stacks", boot->samples.samples.count);
    lifetimes_index(&boot->lifetimes);
    image_map_index(&boot->images);
    image_map_index(&boot->methods.code);
    samples_join(&boot->samples);
    describe_boot(boot, load->builder);
    if (trace->event == NO_ID && boot->samples.cpu_samples) {
        uint32_t flags = EVENT_KNOWS_ROOTS | EVENT_TIMER | (boot->header.ticks_per_second ? EVENT_HAS_TIME : 0);
        trace->event = builder_event(load->builder, STR("cpu"), UNIT_SAMPLES, flags);
    }
    StackMaker *maker = stack_maker_new(&boot->images, &boot->methods, &boot->samples, load->builder);
    // The times of another boot have nothing in common with these, so only the first has its threads' lives told.
    bool ok = true, has_lives = boot->samples.switches && boot->header.ticks_per_second && !trace->has_wall_time;
    Switches switches = {0};
    for (size_t i = 0; ok && i < boot->samples.samples.count; i++) {
        add_sample(trace, maker, has_lives ? &switches : NULL, &boot->samples.samples.items[i]);
        ok = progress_set(load->progress, i) ? builder_check(load->builder, error) : error_set_cancelled(error);
    }
    stack_maker_free(maker);
    switches_finish(&switches, load->builder, trace->lost_events || trace->lost_buffers || trace->damaged);
    trace->has_wall_time |= has_lives;
    return ok;
}

static bool finish_boot(Trace *trace, Error *error) {
    bool ok = !trace->boot.samples.samples.count || add_samples(trace, error);
    trace->idle_samples += trace->boot.samples.idle_samples;
    trace->undefined_keys += trace->boot.samples.undefined_keys;
    boot_free(&trace->boot);
    return ok;
}

// The time of the boot is worked out from the clock, and moves when that is set.
static bool same_boot(const EtlHeader *a, const EtlHeader *b) {
    uint64_t apart = MAX(a->booted_at, b->booted_at) - MIN(a->booted_at, b->booted_at);
    return !a->booted_at || !b->booted_at || apart / FILETIMES_PER_SECOND < SAME_BOOT_SECONDS;
}

static void note_damage(Trace *trace, const Input *input, const EtlHeader *header, const EtlDamage *damage) {
    Builder *builder = trace->load->builder;
    if (damage->damaged_buffers)
        builder_note(builder,
                     "%s: %zu of %zu buffers are damaged, cut short or packed in an unknown way, the first at offset "
                     "0x%" PRIx64 ". Events in them were skipped.",
                     input->name, damage->damaged_buffers, damage->buffers, damage->first_damage);
    if (damage->unread_bytes)
        builder_note(builder, "%s: the last %" PRIu64 " bytes do not start with a buffer, and were skipped.",
                     input->name, damage->unread_bytes);
    else if (damage->buffers < header->buffers_written)
        builder_note(builder, "%s holds %zu of the %" PRIu32 " buffers that were written. It may be cut short.",
                     input->name, damage->buffers, header->buffers_written);
    trace->damaged |= damage->damaged_buffers || damage->unread_bytes;
}

bool trace_read(Trace *trace, const Input *input, Error *error) {
    EtlHeader header;
    if (!etl_read_header(input, &header))
        return error_set_offset(error, 0, HOW_TO_RECORD, "this does not start as an .etl trace does");
    Boot *boot = &trace->boot;
    if (!same_boot(&boot->header, &header) && !finish_boot(trace, error))
        return false;
    // The clock and the width of addresses that count are those of the file with the samples.
    if (!boot->samples.samples.count) {
        boot->header = header;
        boot->images.pointer_size = boot->methods.code.pointer_size = boot->samples.pointer_size = header.pointer_size;
    }
    trace->lost_events += header.events_lost;
    trace->lost_buffers += header.buffers_lost;
    EtlDamage damage;
    if (!etl_walk(input, boot_note, boot, &damage, trace->load->progress, error))
        return false;
    note_damage(trace, input, &header, &damage);
    return input_intact(input, error);
}

static bool explain_no_samples(const Trace *trace, Error *error) {
    if (trace->damaged)
        return error_set(error, "copy the file again, or " HOW_TO_RECORD,
                         "the trace is damaged or cut short, and what can be read has no CPU samples");
    if (trace->idle_samples)
        return error_set(error, HOW_TO_RECORD, "the trace has no CPU samples but those of idle processors");
    return error_set(error, HOW_TO_RECORD, "the trace has no CPU samples");
}

bool trace_finish(Trace *trace, Error *error) {
    if (!finish_boot(trace, error))
        return false;
    if (trace->event == NO_ID && !trace->has_wall_time)
        return explain_no_samples(trace, error);
    Builder *builder = trace->load->builder;
    builder_source(builder)->platform = PLATFORM_WINDOWS;
    builder_source(builder)->lost_records = trace->lost_events;
    if (trace->idle_samples)
        builder_fact(builder, "Idle", "%" PRIu64 " samples of idle processors are left out", trace->idle_samples);
    if (trace->lost_events || trace->lost_buffers)
        builder_note(builder,
                     "Windows lost %" PRIu64 " events and %" PRIu64 " whole buffers while recording, so samples and "
                     "stacks may be missing. Record fewer kinds of event, or to a faster disk.",
                     trace->lost_events, trace->lost_buffers);
    if (trace->undefined_keys)
        builder_note(builder, "%" PRIu64 " parts of stacks are missing: the trace ends before it defines their keys.",
                     trace->undefined_keys);
    return true;
}

void trace_free(Trace *trace) {
    boot_free(&trace->boot);
    free(trace);
}
