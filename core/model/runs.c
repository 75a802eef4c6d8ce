#include "core/model/runs.h"

#include <math.h>

#define SAME_LENGTH 0.03
#define SAME_CPU_TIME 0.015
#define SAME_DEMAND 0.1
#define SHORTEST_BOUNDED 4.5e8 // Nanoseconds. Shorter runs agree by chance.
#define WAIT_CHANGE_SHARE 0.15 // Of the longer run.
#define LEAST_WAIT_CHANGE 3e7  // Nanoseconds.
#define STARVED_SHARE 0.25     // Of the CPU time.
#define LEAST_STARVED 5e7      // Nanoseconds.

static const Source *source_of(const Recording *recording, EventId event) {
    if (recording->first_after == NO_ID || recording->sources.count != 2)
        return NULL;
    return &recording->sources.items[event < recording->first_after ? 0 : 1];
}

static double sum_queued(const Recording *recording, const Event *event) {
    double queued = 0;
    for (size_t i = 0; i < event->count; i++)
        if (recording->locations.items[recording->stacks.items[event->stack[i]].location].wait == WAIT_CPU_QUEUE)
            queued += event->weights[i];
    return queued;
}

uint32_t runs_repeats(const Recording *recording, EventId event) {
    const Source *source = source_of(recording, event);
    return source ? MAX(source->repeats, 1) : 1;
}

EventId runs_wall_time(const Recording *recording, EventId event) {
    const Source *source = source_of(recording, event);
    for (EventId id = 0; source && id < recording->events.count; id++) {
        const Event *other = &recording->events.items[id];
        if (source_of(recording, id) == source && event_traits(other)->has_waits && other->count)
            return id;
    }
    return NO_ID;
}

RunTimes runs_times(const Recording *recording, EventId event) {
    RunTimes run = {.repeats = runs_repeats(recording, event)};
    const Source *source = source_of(recording, event);
    if (!source)
        return run;
    run.launched = source->launched;
    run.elapsed = (double)source->elapsed / run.repeats;
    for (EventId id = 0; id < recording->events.count; id++) {
        const Event *other = &recording->events.items[id];
        if (source_of(recording, id) == source && event_traits(other)->is_cpu_time)
            run.cpu = MAX(run.cpu, other->weight / run.repeats);
    }
    EventId wall = runs_wall_time(recording, event);
    if (wall == NO_ID)
        return run;
    run.queued = sum_queued(recording, &recording->events.items[wall]) / run.repeats;
    run.blocked = MAX(0, recording->events.items[wall].weight / run.repeats - run.queued - run.cpu);
    run.knows_queue = true;
    return run;
}

// A thread that waits for another's work waits less when that is mended. So waiting is given only the elapsed time that
// running and queueing leave unexplained. How long a recording stays attached says nothing of the program.
bool runs_differ_by_waiting(RunTimes before, RunTimes after) {
    if (!before.knows_queue || !after.knows_queue || !before.launched || !after.launched)
        return false;
    RunTimes slow = before.elapsed > after.elapsed ? before : after;
    RunTimes fast = before.elapsed > after.elapsed ? after : before;
    double explained = MAX(0, slow.cpu - fast.cpu) + MAX(0, slow.queued - fast.queued);
    double waited = MIN(slow.elapsed - fast.elapsed - explained, slow.blocked - fast.blocked);
    return waited > MAX(LEAST_WAIT_CHANGE, WAIT_CHANGE_SHARE * slow.elapsed) && waited > fabs(slow.cpu - fast.cpu);
}

bool runs_differ_in_command(const Recording *recording) {
    const Source *first = source_of(recording, 0);
    if (!first)
        return false;
    StrId second = recording->sources.items[1].command;
    return first->command && second && first->command != second;
}

static bool agree(double first, double second, double tolerance) {
    return MIN(first, second) >= SHORTEST_BOUNDED && fabs(first - second) <= tolerance * MAX(first, second);
}

// A benchmark may go by either clock.
RunLengths runs_compare_lengths(RunTimes before, RunTimes after) {
    if (before.elapsed == 0 || after.elapsed == 0 || runs_differ_by_waiting(before, after))
        return RUNS_DIFFER;
    if (agree(before.cpu, after.cpu, SAME_CPU_TIME))
        return RUNS_BOUNDED;
    if (!agree(before.elapsed, after.elapsed, SAME_LENGTH))
        return RUNS_DIFFER;
    if (before.knows_queue && after.knows_queue)
        return agree(before.cpu + before.queued, after.cpu + after.queued, SAME_DEMAND) ? RUNS_BOUNDED : RUNS_PACED;
    bool were_busy = MIN(before.cpu, after.cpu) >= before.elapsed / 4;
    return were_busy ? RUNS_BOUNDED : RUNS_PACED;
}

bool runs_was_starved(RunTimes run) {
    return run.queued >= LEAST_STARVED && run.queued >= STARVED_SHARE * run.cpu;
}

// Generated code may be of a script that was edited.
bool runs_are_of_one_program(const Recording *recording) {
    const Source *first = source_of(recording, 0);
    if (!first || !first->launched || !first->command || first->command != recording->sources.items[1].command)
        return false;
    IdMap of_name = {0};
    bool is_same = true;
    for (ModuleId id = 0; id < recording->modules.count && is_same; id++) {
        const Module *module = &recording->modules.items[id];
        if (module->kind == MODULE_JIT)
            is_same = false;
        if (module->kind != MODULE_ELF)
            continue;
        const Module *earlier = &recording->modules.items[idmap_intern(&of_name, module->name, id)];
        is_same = build_id_equal(&earlier->build_id, &module->build_id);
    }
    idmap_free(&of_name);
    return is_same;
}
