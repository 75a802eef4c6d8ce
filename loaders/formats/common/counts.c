#include "loaders/formats/common/counts.h"

CountEvents counts_add_events(const Frames *frames, bool is_diff, Str event, Unit unit) {
    Builder *builder = frames->builder;
    uint32_t flags = frames->marks_broken ? EVENT_KNOWS_ROOTS : 0;
    if (!is_diff)
        return (CountEvents){NO_ID, builder_event(builder, event, unit, flags)};
    CountEvents events = {.before = builder_event(builder, STR("before"), unit, flags)};
    events.after = builder_event(builder, STR("after"), unit, flags);
    builder_set_diff(builder, events.before, events.after);
    return events;
}

bool counts_add(Builder *builder, EventId event, StackId stack, ThreadId thread, double count) {
    if (count > 0)
        builder_sample(builder, event,
                       &(Sample){.stack = stack, .thread = thread, .weight = count, .merged = tally_round(count)});
    return count > 0;
}

void counts_finish(Counts *counts, const Frames *frames, Str event, Unit unit) {
    CountEvents events = counts_add_events(frames, counts->is_diff, event, unit);
    stack_sums_emit(&counts->before, frames->builder, events.before);
    stack_sums_emit(&counts->after, frames->builder, events.after);
    stack_sums_free(&counts->before);
    stack_sums_free(&counts->after);
}
