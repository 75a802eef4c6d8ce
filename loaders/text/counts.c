#include "loaders/text/counts.h"

void counts_finish(Counts *counts, const Frames *frames, Str event, Unit unit) {
    Builder *builder = frames->builder;
    uint32_t flags = frames->marks_broken ? EVENT_KNOWS_ROOTS : 0;
    if (counts->is_diff) {
        EventId before = builder_event(builder, STR("before"), unit, flags);
        EventId after = builder_event(builder, STR("after"), unit, flags);
        tally_emit(&counts->before, builder, before);
        tally_emit(&counts->after, builder, after);
        builder_set_diff(builder, before, after);
    } else {
        tally_emit(&counts->after, builder, builder_event(builder, event, unit, flags));
    }
    tally_free(&counts->before);
    tally_free(&counts->after);
}
