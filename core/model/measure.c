#include "core/model/measure.h"

static const MeasureTraits TRAITS[] = {
    [MEASURE_COUNT] = {.has_threads = true, .rows_are_calls = true},
    [MEASURE_BYTES] = {.has_threads = true, .rows_are_calls = true},
    [MEASURE_OTHER_TIME] = {.has_threads = true, .rows_are_calls = true},
    [MEASURE_CPU_TIME] = {"CPU", .is_cpu_time = true, .has_threads = true, .rows_are_calls = true},
    [MEASURE_TRACED_TIME] = {"wall time", .is_elapsed_time = true, .has_threads = true, .rows_are_calls = true},
    [MEASURE_WALL_TIME] = {"wall time", .is_elapsed_time = true, .has_waits = true, .is_derived = true,
                           .has_threads = true, .rows_are_calls = true},
    [MEASURE_BUILD_TIME] = {.shows_amounts = true},
};

const MeasureTraits *measure_traits(Measure measure) {
    return &TRAITS[measure];
}

// Tools agree on these names, after which perf puts modifiers such as ":u".
Measure measure_from_name(Str name, Unit unit) {
    if (unit != UNIT_NANOSECONDS)
        return unit == UNIT_BYTES ? MEASURE_BYTES : MEASURE_COUNT;
    name = str_cut(&name, ':');
    name = str_cut(&name, '/');
    if (str_is(name, "cpu-clock") || str_is(name, "task-clock") || str_is(name, "cpu-time") || str_is(name, "cpu"))
        return MEASURE_CPU_TIME;
    return str_is(name, WALL_TIME_NAME) ? MEASURE_TRACED_TIME : MEASURE_OTHER_TIME;
}

const char *unit_name(Unit unit) {
    static const char *const names[] = {"samples", "events", "nanoseconds", "bytes"};
    return names[unit];
}
