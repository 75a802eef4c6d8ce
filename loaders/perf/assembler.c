#include "loaders/perf/assembler.h"

typedef struct CutSample {
    JoinId outermost;
    Cause cause;
    uint32_t location_count, row_count;
} CutSample;

static void locate_frames(Assembler *assembler, const Unwound *unwound) {
    assembler->frames.count = 0;
    for (size_t i = 0; i < unwound->frame_count; i++) {
        const UnwoundFrame *frame = &unwound->frames[i];
        uint16_t flags = frame->is_caller ? LOCATION_RETURN : i ? 0 : unwound->leaf_flags;
        LocationId location = locator_find(assembler->locator, &unwound->view, MODE_USER, frame->address, flags);
        vec_push(&assembler->frames, (JoinFrame){frame->stack_pointer, location});
    }
}

static StackId extend(Builder *builder, StackId stack, const LocationId *innermost_first, size_t count) {
    while (count--)
        stack = builder_stack(builder, stack, innermost_first[count]);
    return stack;
}

static void put_aside(Assembler *assembler, const Unwound *unwound, JoinId outermost) {
    for (size_t i = 0; i < unwound->system_count; i++)
        vec_push(&assembler->cut_locations, unwound->system[i]);
    for (size_t i = 0; i < unwound->frame_count; i++)
        vec_push(&assembler->cut_locations, assembler->frames.items[i].location);
    for (size_t i = 0; i < unwound->row_count; i++)
        vec_push(&assembler->cut_rows, unwound->rows[i]);
    uint32_t location_count = (uint32_t)(unwound->system_count + unwound->frame_count);
    vec_push(&assembler->cut, (CutSample){outermost, unwound->cause, location_count, (uint32_t)unwound->row_count});
}

// No module is to blame for the size of the copy, and nothing is known of code in no mapping.
static StackId root_for(const Assembler *assembler, Cause cause) {
    Builder *builder = assembler->locator->builder;
    if (cause != CAUSE_NO_UNWIND_INFO)
        return cause ? builder_broken_root(builder, cause, NO_ID) : NO_ID;
    ModuleId blamed = locator_module(assembler->locator, vec_last(&assembler->frames).location);
    return builder_broken_root(builder, blamed == NO_ID ? CAUSE_BROKEN_STACK : cause, blamed);
}

void assembler_add(Assembler *assembler, const Unwound *unwound) {
    Builder *builder = assembler->locator->builder;
    locate_frames(assembler, unwound);
    if (assembler->joins && unwound->frame_count > 1) {
        JoinId outermost = joiner_observe(&assembler->joiner, unwound->tid, assembler->frames.items + 1,
                                          unwound->frame_count - 1, unwound->cause == CAUSE_NONE);
        if (unwound->cause == CAUSE_STACK_COPY_EXHAUSTED) {
            put_aside(assembler, unwound, outermost);
            return;
        }
    }
    StackId stack = root_for(assembler, unwound->cause);
    for (size_t i = unwound->frame_count; i--;)
        stack = builder_stack(builder, stack, assembler->frames.items[i].location);
    rows_emit(unwound->rows, unwound->row_count, extend(builder, stack, unwound->system, unwound->system_count),
              builder);
}

static StackId joined_callers(Builder *builder, IdVec *callers) {
    Location seam = builder_recording(builder)->locations.items[callers->items[0]];
    seam.flags |= FRAME_JOINED;
    callers->items[0] = builder_location(builder, &seam);
    return extend(builder, NO_ID, callers->items, callers->count);
}

void assembler_finish(Assembler *assembler, Progress *progress) {
    Builder *builder = assembler->locator->builder;
    const LocationId *locations = assembler->cut_locations.items;
    Row *rows = assembler->cut_rows.items;
    IdVec callers = {0};
    for (size_t i = 0; i < assembler->cut.count && !progress_cancelled(progress); i++) {
        const CutSample *sample = &assembler->cut.items[i];
        bool joined = joiner_callers(&assembler->joiner, sample->outermost, &callers);
        StackId root = joined ? joined_callers(builder, &callers) : root_for(assembler, sample->cause);
        rows_emit(rows, sample->row_count, extend(builder, root, locations, sample->location_count), builder);
        assembler->joined_samples += joined;
        locations += sample->location_count;
        rows += sample->row_count;
    }
    vec_free(&callers);
}

void assembler_free(Assembler *assembler) {
    joiner_free(&assembler->joiner);
    vec_free(&assembler->frames);
    vec_free(&assembler->cut);
    vec_free(&assembler->cut_locations);
    vec_free(&assembler->cut_rows);
}
