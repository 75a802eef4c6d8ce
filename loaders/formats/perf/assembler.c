#include "loaders/formats/perf/assembler.h"

// A frame of the sample that was added last.
typedef struct Level {
    UnwoundFrame frame;
    LocationId location;
    JoinId join;   // JOIN_UNSEEN where it was not observed.
    StackId stack; // NO_ID until it is needed.
} Level;

typedef struct CutSample {
    JoinId outermost;
    uint32_t location_count, row_count;
} CutSample;

// A sample mostly has the outer frames of the one before, and those need no look-ups. Innermost frames are special, and
// are never shared.
static size_t count_shared_levels(const Assembler *assembler, const Unwound *unwound) {
    if (assembler->tid != unwound->tid || assembler->cause != unwound->cause ||
        memcmp(&assembler->view, &unwound->view, sizeof(TaskView)) != 0)
        return 0;
    size_t shared = 0;
    for (; shared + 1 < MIN(assembler->levels.count, unwound->frame_count); shared++) {
        const UnwoundFrame *old = &assembler->levels.items[shared].frame;
        const UnwoundFrame *fresh = &unwound->frames[unwound->frame_count - 1 - shared];
        if (old->address != fresh->address || old->stack_pointer != fresh->stack_pointer ||
            old->is_caller != fresh->is_caller)
            break;
    }
    return shared;
}

static void add_level(Assembler *assembler, const Unwound *unwound, size_t index) {
    const UnwoundFrame *frame = &unwound->frames[index];
    uint16_t flags = frame->is_caller ? LOCATION_RETURN : index ? 0 : unwound->leaf_flags;
    Level level = {*frame, locator_find(assembler->locator, &unwound->view, MODE_USER, frame->address, flags),
                   JOIN_UNSEEN, NO_ID};
    if (assembler->joins && index) {
        JoinId beyond = unwound->cause == CAUSE_NONE ? JOIN_ROOT : JOIN_UNSEEN;
        JoinId caller = assembler->levels.count ? vec_last(&assembler->levels).join : beyond;
        level.join =
            joiner_observe(&assembler->joiner, unwound->tid, (JoinFrame){frame->stack_pointer, level.location}, caller);
    }
    vec_push(&assembler->levels, level);
}

static void set_levels(Assembler *assembler, const Unwound *unwound) {
    size_t shared = assembler->levels.count = count_shared_levels(assembler, unwound);
    for (size_t index = unwound->frame_count - shared; index--;)
        add_level(assembler, unwound, index);
    assembler->tid = unwound->tid;
    assembler->cause = unwound->cause;
    assembler->view = unwound->view;
}

static StackId extend(Builder *builder, StackId stack, const LocationId *innermost_first, size_t count) {
    while (count--)
        stack = builder_stack(builder, stack, innermost_first[count]);
    return stack;
}

static void put_aside(Assembler *assembler, const Unwound *unwound) {
    for (size_t i = 0; i < unwound->system_count; i++)
        vec_push(&assembler->cut_locations, unwound->system[i]);
    for (size_t i = unwound->frame_count; i--;)
        vec_push(&assembler->cut_locations, assembler->levels.items[i].location);
    for (size_t i = 0; i < unwound->row_count; i++)
        vec_push(&assembler->cut_rows, unwound->rows[i]);
    uint32_t location_count = (uint32_t)(unwound->system_count + unwound->frame_count);
    vec_push(&assembler->cut,
             (CutSample){assembler->levels.items[0].join, location_count, (uint32_t)unwound->row_count});
}

// No module is to blame for the size of the copy, and nothing is known of code in no mapping.
static StackId root_for(const Assembler *assembler, Cause cause) {
    Builder *builder = assembler->locator->builder;
    if (cause != CAUSE_NO_UNWIND_INFO)
        return cause ? builder_broken_root(builder, cause, NO_ID) : NO_ID;
    ModuleId blamed = locator_module(assembler->locator, assembler->levels.items[0].location);
    return builder_broken_root(builder, blamed == NO_ID ? CAUSE_BROKEN_STACK : cause, blamed);
}

void assembler_add(Assembler *assembler, const Unwound *unwound) {
    Builder *builder = assembler->locator->builder;
    set_levels(assembler, unwound);
    if (assembler->joins && unwound->cause == CAUSE_STACK_COPY_EXHAUSTED && unwound->frame_count > 1) {
        put_aside(assembler, unwound);
        return;
    }
    StackId stack = root_for(assembler, unwound->cause);
    for (size_t i = 0; i < assembler->levels.count; i++) {
        Level *level = &assembler->levels.items[i];
        if (level->stack == NO_ID)
            level->stack = builder_stack(builder, stack, level->location);
        stack = level->stack;
    }
    stack = extend(builder, stack, unwound->system, unwound->system_count);
    rows_emit(unwound->rows, unwound->row_count, stack, builder);
}

void assembler_finish(Assembler *assembler, Progress *progress) {
    Builder *builder = assembler->locator->builder;
    const LocationId *locations = assembler->cut_locations.items;
    RecordRow *rows = assembler->cut_rows.items;
    for (size_t i = 0; i < assembler->cut.count && !progress_cancelled(progress); i++) {
        const CutSample *sample = &assembler->cut.items[i];
        StackId callers = joiner_callers(&assembler->joiner, sample->outermost, builder);
        assembler->joined_samples += callers != NO_ID;
        if (callers == NO_ID)
            callers = builder_broken_root(builder, CAUSE_STACK_COPY_EXHAUSTED, NO_ID);
        rows_emit(rows, sample->row_count, extend(builder, callers, locations, sample->location_count), builder);
        locations += sample->location_count;
        rows += sample->row_count;
    }
}

void assembler_free(Assembler *assembler) {
    joiner_free(&assembler->joiner);
    vec_free(&assembler->levels);
    vec_free(&assembler->cut);
    vec_free(&assembler->cut_locations);
    vec_free(&assembler->cut_rows);
}
