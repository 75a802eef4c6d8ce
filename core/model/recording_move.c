#include "core/model/recording_move.h"

static Str old_text(const RecordingMove *move, StrId id) {
    return strpool_str(&move->old->strings, id);
}

StrId recording_move_string(RecordingMove *move, StrId id) {
    return id == NO_ID ? NO_ID : builder_string(move->builder, old_text(move, id));
}

static void move_source(RecordingMove *move) {
    Source source = move->old->sources.items[0];
    StrId *texts[] = {&source.path,           &source.format,       &source.host,
                      &source.kernel_release, &source.architecture, &source.command};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = recording_move_string(move, *texts[i]);
    *builder_source(move->builder) = source;
}

RecordingMove recording_move_begin(Builder *builder) {
    Recording *old = builder_restart(builder);
    RecordingMove move = {builder,
                          old,
                          ids_new(old->modules.count),
                          ids_new(old->locations.count),
                          ids_new(old->stacks.count),
                          .threads = ids_new(old->threads.count)};
    move_source(&move);
    for (size_t i = 0; i < old->facts.count; i++)
        builder_fact(builder, recording_text(old, old->facts.items[i].label), "%s",
                     recording_text(old, old->facts.items[i].value));
    for (size_t i = 0; i < old->notes.count; i++)
        builder_note(builder, "%s", recording_text(old, old->notes.items[i]));
    for (size_t i = 0; i < old->events.count; i++) {
        const Event *event = &old->events.items[i];
        builder_event_measuring(builder, event->measure, old_text(&move, event->name), event->unit, event->flags);
    }
    for (size_t i = 0; i < old->diagnoses.count; i++) {
        Diagnosis diagnosis = old->diagnoses.items[i];
        diagnosis.module = recording_move_module(&move, diagnosis.module);
        diagnosis.reason = recording_move_string(&move, diagnosis.reason);
        diagnosis.fix = recording_move_string(&move, diagnosis.fix);
        diagnosis.evidence = recording_move_string(&move, diagnosis.evidence);
        builder_diagnosis(builder, &diagnosis);
    }
    return move;
}

ModuleId recording_move_module(RecordingMove *move, ModuleId id) {
    if (id == NO_ID)
        return NO_ID;
    if (move->modules[id] != NO_ID)
        return move->modules[id];
    Module module = move->old->modules.items[id];
    StrId *texts[] = {&module.path, &module.name, &module.pdb.name, &module.base_symbol};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = recording_move_string(move, *texts[i]);
    move->modules[id] = builder_module(move->builder, &module);
    return move->modules[id];
}

LocationId recording_move_location(RecordingMove *move, LocationId id) {
    if (id == NO_ID)
        return NO_ID;
    if (move->locations[id] != NO_ID)
        return move->locations[id];
    Location location = move->old->locations.items[id];
    location.module = recording_move_module(move, location.module);
    location.name = recording_move_string(move, location.name);
    location.file = recording_move_string(move, location.file);
    location.defined_in = recording_move_string(move, location.defined_in);
    location.remark = recording_move_string(move, location.remark);
    move->locations[id] = builder_location(move->builder, &location);
    return move->locations[id];
}

StackId recording_move_stack(RecordingMove *move, StackId id) {
    const Stack *old = move->old->stacks.items;
    for (; id != NO_ID && move->stacks[id] == NO_ID; id = old[id].parent)
        vec_push(&move->path, id);
    StackId stack = id == NO_ID ? NO_ID : move->stacks[id];
    while (move->path.count) {
        id = vec_pop(&move->path);
        stack = move->stacks[id] = builder_stack(move->builder, stack, recording_move_location(move, old[id].location));
    }
    return stack;
}

ThreadId recording_move_thread(RecordingMove *move, ThreadId id) {
    if (id == NO_ID)
        return NO_ID;
    if (move->threads[id] != NO_ID)
        return move->threads[id];
    const Thread *thread = &move->old->threads.items[id];
    move->threads[id] = builder_thread(move->builder, thread->pid, thread->tid, old_text(move, thread->process),
                                       old_text(move, thread->name));
    return move->threads[id];
}

Waker recording_move_waker(RecordingMove *move, Waker waker) {
    if (!waker_is_thread(waker))
        return waker;
    ThreadId thread = recording_move_thread(move, waker.thread);
    return (Waker){thread, recording_move_stack(move, waker.stack), waker.kind};
}

Sample event_sample(const Event *event, size_t row) {
    return (Sample){.stack = event->stack[row],
                    .thread = event->thread[row],
                    .weight = event->weights[row],
                    .time = event->time ? event->time[row] : 0,
                    .merged = event->merged ? event->merged[row] : 0,
                    .calls = event->calls ? event->calls[row] : 0,
                    .memory = event->memory ? event->memory[row] : 0,
                    .access = event->access ? event->access[row] : (MemoryAccess){0},
                    .waker = event->wakers ? event->wakers[row] : (Waker){0}};
}

void recording_move_sample(RecordingMove *move, EventId event, Sample sample) {
    sample.stack = recording_move_stack(move, sample.stack);
    sample.thread = recording_move_thread(move, sample.thread);
    sample.waker = recording_move_waker(move, sample.waker);
    builder_sample(move->builder, event, &sample);
}

void recording_move_end(RecordingMove *move) {
    recording_release(move->old);
    free(move->modules);
    free(move->locations);
    free(move->stacks);
    free(move->threads);
    vec_free(&move->path);
}
