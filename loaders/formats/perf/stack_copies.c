#include "loaders/formats/perf/stack_copies.h"

#include "core/base/parallel.h"

enum {
    SAMPLES_IN_TASK = 32,
    PREFETCH_MARGIN = 256,
    PREFETCH_LIMIT = 2048,
};

typedef struct CopiedSample {
    const PerfAttr *attr;
    Cursor registers, stack;
    uint64_t ip;
    bool foreign;
    Unwound unwound;
    size_t first_row, first_system_frame;
    size_t lane, first_frame;
} CopiedSample;

typedef struct UnwindLane {
    Unwinder *unwinder;
    UnwoundFrames frames;
    char padding[CACHE_LINE]; // Keeps the lanes in separate cache lines.
} UnwindLane;

StackCopies stack_copies_open(Callchains *walked, bool joins) {
    size_t lanes = parallel_threads();
    return (StackCopies){walked, .assembler = {.locator = walked->locator, .joins = joins},
                         .lanes = memory_zeroed(lanes, sizeof(UnwindLane)), .lane_count = lanes};
}

static Cursor keep(StackCopies *copied, Cursor bytes) {
    if (!copied->copies)
        copied->copies = memory_alloc(COPIED_BATCH_BYTES + UINT16_MAX, 1);
    if (bytes.size)
        bytes.bytes = memcpy(copied->copies + copied->copies_size, bytes.bytes, bytes.size);
    copied->copies_size += bytes.size;
    return bytes;
}

void stack_copies_add(StackCopies *copied, const PerfAttr *attr, const PerfSample *sample, bool transient,
                      const TaskView *view, const RecordRows *rows) {
    CopiedSample entry = {
        .attr = attr,
        .registers = transient ? keep(copied, sample->registers) : sample->registers,
        .stack = transient ? keep(copied, sample->stack) : sample->stack,
        .ip = sample->ip,
        .foreign = !copied->walked->machine || sample->register_abi != REGISTERS_64_BIT,
        .unwound = {.view = *view, .tid = sample->tid, .row_count = rows->count},
        .first_row = copied->rows.count,
        .first_system_frame = copied->system_frames.count,
    };
    callchains_system_frames(copied->walked, attr, sample, view, &copied->system_frames);
    entry.unwound.system_count = copied->system_frames.count - entry.first_system_frame;
    if (!entry.unwound.system_count && sample->misc & MISC_EXACT_IP)
        entry.unwound.leaf_flags = LOCATION_EXACT_IP;
    for (size_t i = 0; i < rows->count; i++)
        vec_push(&copied->rows, rows->items[i]);
    copied->foreign_samples += entry.foreign;
    vec_push(&copied->batch, entry);
}

static Cause cause_of(UnwindEnd end, const CopiedSample *sample) {
    if (end != UNWOUND_TO_END_OF_COPY)
        return end == UNWOUND_TO_ROOT ? CAUSE_NONE : CAUSE_NO_UNWIND_INFO;
    // The kernel copies less than it was asked to where it meets a page that is not there. A record's size has 16 bits,
    // so the largest copies are short by what else the record holds.
    return sample->stack.size >= MIN(sample->attr->stack_copy, 60000) ? CAUSE_STACK_COPY_EXHAUSTED : CAUSE_BROKEN_STACK;
}

static void unwind_sample(const StackCopies *copied, UnwindLane *lane, CopiedSample *sample) {
    const Machine *machine = copied->walked->machine;
    Unwound *unwound = &sample->unwound;
    Registers registers = {0};
    if (!sample->foreign)
        machine_read_registers(machine, sample->attr->user_registers, sample->registers, &registers);
    if (sample->foreign || !registers_know(&registers, machine->program_counter) ||
        !registers_know(&registers, machine->stack_pointer)) {
        unwound->cause = CAUSE_BROKEN_STACK;
        if (!unwound->system_count)
            vec_push(&lane->frames, (UnwoundFrame){.address = sample->ip});
        return;
    }
    const Locator *locator = copied->walked->locator;
    if (!lane->unwinder)
        lane->unwinder = unwinder_new(machine, &locator->tasks->spaces, copied->walked->code);
    if (unwound->system_count && locator_undo_exec(locator, &unwound->view, registers.value[machine->program_counter]))
        sample->stack = (Cursor){0};
    UnwindEnd end = unwinder_run(lane->unwinder, unwound->view.user, &registers, sample->stack, &lane->frames);
    unwound->cause = cause_of(end, sample);
    // With precise sampling the registers are those of a moment later.
    if (!unwound->system_count && sample->attr->sample_type & SAMPLE_IP)
        lane->frames.items[sample->first_frame].address = sample->ip;
}

// Unwinding waits mostly for memory. The next sample is likely to need as much of its copy as this one did.
static void prefetch_next(const UnwindLane *lane, const CopiedSample *sample) {
    const CopiedSample *next = sample + 1;
    size_t used = 0;
    if (sample->unwound.frame_count)
        used = vec_last(&lane->frames).stack_pointer - lane->frames.items[sample->first_frame].stack_pointer;
    for (size_t at = 0; at < next->registers.size; at += CACHE_LINE)
        __builtin_prefetch(next->registers.bytes + at);
    for (size_t at = 0; at < MIN(MIN(used + PREFETCH_MARGIN, PREFETCH_LIMIT), next->stack.size); at += CACHE_LINE)
        __builtin_prefetch(next->stack.bytes + at);
}

static void unwind_some(void *context, size_t index, size_t thread) {
    const StackCopies *copied = context;
    UnwindLane *lane = &copied->lanes[thread];
    for (size_t i = index * SAMPLES_IN_TASK; i < MIN((index + 1) * SAMPLES_IN_TASK, copied->batch.count); i++) {
        CopiedSample *sample = &copied->batch.items[i];
        sample->lane = thread;
        sample->first_frame = lane->frames.count;
        unwind_sample(copied, lane, sample);
        sample->unwound.frame_count = lane->frames.count - sample->first_frame;
        if (i + 1 < copied->batch.count)
            prefetch_next(lane, sample);
    }
}

void stack_copies_flush(StackCopies *copied) {
    if (!copied->batch.count)
        return;
    parallel_for((copied->batch.count + SAMPLES_IN_TASK - 1) / SAMPLES_IN_TASK, unwind_some, copied);
    for (size_t i = 0; i < copied->batch.count; i++) {
        CopiedSample *sample = &copied->batch.items[i];
        Unwound *unwound = &sample->unwound;
        unwound->frames = unwound->frame_count ? &copied->lanes[sample->lane].frames.items[sample->first_frame] : NULL;
        unwound->system = unwound->system_count ? &copied->system_frames.items[sample->first_system_frame] : NULL;
        unwound->rows = &copied->rows.items[sample->first_row];
        assembler_add(&copied->assembler, unwound);
    }
    for (size_t i = 0; i < copied->lane_count; i++)
        copied->lanes[i].frames.count = 0;
    copied->batch.count = copied->rows.count = copied->system_frames.count = 0;
    copied->copies_size = 0;
}

void stack_copies_free(StackCopies *copied) {
    for (size_t i = 0; i < copied->lane_count; i++) {
        unwinder_free(copied->lanes[i].unwinder);
        vec_free(&copied->lanes[i].frames);
    }
    free(copied->lanes);
    vec_free(&copied->batch);
    vec_free(&copied->rows);
    vec_free(&copied->system_frames);
    free(copied->copies);
    assembler_free(&copied->assembler);
}
