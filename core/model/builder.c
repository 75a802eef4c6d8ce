#include "core/model/builder.h"

#include "core/base/bounds.h"

// No sum of weights below this can overflow, whatever the number of samples.
#define MAX_WEIGHT 1e30
#define WATCHED_SAMPLES 4096u

struct Builder {
    Recording *recording;
    HashIndex modules, locations, threads;
    IdMap stacks;
    IdVec depths;        // For each stack.
    VEC(size_t) earlier; // For each event of an earlier source, its rows when the current source began.
    EventId first_mergeable;
    bool failed;
    Error failure;
    BuilderWatcher *watcher;
    void *watcher_context;
};

static void refuse(Builder *builder, const char *what, unsigned limit) {
    if (!builder->failed)
        error_set(&builder->failure,
                  "record for a shorter time, or with shallower stacks; docs/formats.md lists the limits",
                  "it is past a limit of perfwalk's: %s %u", what, limit);
    builder->failed = true;
}

static bool has_room(Builder *builder, size_t rows) {
    if (rows >= LIMIT_TABLE_ROWS)
        refuse(builder, "more samples, stacks or addresses than", LIMIT_TABLE_ROWS);
    return rows < LIMIT_TABLE_ROWS;
}

static SourceId current_source(const Builder *builder) {
    return (SourceId)builder->recording->sources.count - 1;
}

static uint64_t new_lineage(void) {
    static _Atomic uint64_t last;
    return ++last;
}

Builder *builder_new(void) {
    Builder *builder = memory_zeroed(1, sizeof *builder);
    builder->recording = memory_zeroed(1, sizeof(Recording));
    builder->recording->references = 1;
    builder->recording->lineage = new_lineage();
    builder->recording->before = builder->recording->after = builder->recording->first_after = NO_ID;
    return builder;
}

const Recording *builder_recording(const Builder *builder) {
    return builder->recording;
}

static size_t earlier_rows(const Builder *builder, EventId event) {
    return event < builder->earlier.count ? builder->earlier.items[event] : 0;
}

// Makes the current source's times count from its first sample. Clocks of different files have nothing in common.
static void end_source(Builder *builder) {
    Recording *recording = builder->recording;
    uint64_t origin = UINT64_MAX;
    for (EventId id = 0; id < recording->events.count; id++) {
        const Event *event = &recording->events.items[id];
        for (size_t i = earlier_rows(builder, id); event->time && i < event->count; i++)
            origin = MIN(origin, event->time[i]);
    }
    if (origin == UINT64_MAX)
        return;
    builder_source(builder)->time_origin = origin;
    for (size_t i = 0; i < recording->leads.count; i++) {
        Lead *lead = &recording->leads.items[i];
        if (recording->threads.items[lead->thread].source == current_source(builder))
            lead->critical_start -= MIN(lead->critical_start, origin);
    }
    for (EventId id = 0; id < recording->events.count; id++) {
        Event *event = &recording->events.items[id];
        for (size_t i = earlier_rows(builder, id); event->time && i < event->count; i++)
            event->time[i] = MIN(event->time[i] - origin, (uint64_t)INT64_MAX / 2);
    }
}

void builder_begin_source(Builder *builder, const char *path, const char *format) {
    Recording *recording = builder->recording;
    end_source(builder);
    builder->earlier.count = 0;
    for (size_t i = 0; i < recording->events.count; i++)
        vec_push(&builder->earlier, recording->events.items[i].count);
    Source source = {.path = builder_string(builder, str_from(path)),
                     .format = builder_string(builder, str_from(format))};
    vec_push(&recording->sources, source);
}

Source *builder_source(Builder *builder) {
    if (builder->recording->sources.count == 0)
        vec_push(&builder->recording->sources, (Source){0});
    return &vec_last(&builder->recording->sources);
}

// Texts are also read as C strings, so a NUL inside one becomes another control character.
StrId builder_string(Builder *builder, Str text) {
    if (text.len > LIMIT_NAME_BYTES) {
        refuse(builder, "a name is longer in bytes than", LIMIT_NAME_BYTES);
        return 0;
    }
    if (str_find_char(text, '\0') == STR_NOT_FOUND)
        return strpool_add(&builder->recording->strings, text);
    char *copy = str_copy(text);
    for (size_t i = 0; i < text.len; i++)
        if (!copy[i])
            copy[i] = '\x1a';
    StrId id = strpool_add(&builder->recording->strings, (Str){copy, text.len});
    free(copy);
    return id;
}

PRINTF_LIKE(2, 0) static StrId formatted(Builder *builder, const char *format, va_list arguments) {
    StrBuf text = {0};
    strbuf_vprintf(&text, format, arguments);
    StrId id = builder_string(builder, str_slice(strbuf_str(&text), 0, LIMIT_NAME_BYTES));
    strbuf_free(&text);
    return id;
}

void builder_fact(Builder *builder, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Fact fact = {current_source(builder), builder_string(builder, str_from(label)), 0};
    fact.value = formatted(builder, format, arguments);
    va_end(arguments);
    vec_push(&builder->recording->facts, fact);
}

void builder_note(Builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    StrId note = formatted(builder, format, arguments);
    va_end(arguments);
    vec_push(&builder->recording->notes, note);
}

static bool modules_equal(const Module *a, const Module *b) {
    return a->kind == b->kind && a->flags == b->flags && a->source == b->source && a->path == b->path &&
           a->name == b->name && a->build_id.length == b->build_id.length &&
           memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.length) == 0 &&
           memcmp(a->pdb.guid, b->pdb.guid, sizeof a->pdb.guid) == 0 && a->pdb.age == b->pdb.age &&
           a->pdb.name == b->pdb.name && a->pid == b->pid && a->base_symbol == b->base_symbol && a->base == b->base &&
           a->device == b->device && a->inode == b->inode && a->inode_generation == b->inode_generation &&
           a->image_size == b->image_size && a->link_time == b->link_time;
}

static uint64_t module_hash(const Module *module) {
    uint64_t hash = hash_mix(hash_pair(module->path, module->name), hash_pair(module->pid, module->source));
    hash = hash_mix(hash_mix(hash, module->base), module->inode ^ hash_pair(module->image_size, module->link_time));
    hash = hash_mix(hash, hash_bytes(module->build_id.bytes, module->build_id.length));
    return hash_mix(hash, hash_bytes(module->pdb.guid, sizeof module->pdb.guid));
}

ModuleId builder_module(Builder *builder, const Module *module) {
    Recording *recording = builder->recording;
    Module row = *module;
    row.source = current_source(builder);
    row.build_id.length = (uint8_t)MIN(row.build_id.length, sizeof row.build_id.bytes);
    if (!row.name)
        row.name = builder_string(builder, str_basename(strpool_str(&recording->strings, row.path)));

    uint64_t hash = module_hash(&row);
    HashProbe probe = hashindex_probe(&builder->modules, hash);
    for (ModuleId id; hashindex_next(&builder->modules, &probe, &id);)
        if (modules_equal(&recording->modules.items[id], &row))
            return id;
    hashindex_add(&builder->modules, hash, (ModuleId)recording->modules.count);
    vec_push(&recording->modules, row);
    return (ModuleId)recording->modules.count - 1;
}

void builder_set_jit_map(Builder *builder, ModuleId module, Str text) {
    builder->recording->modules.items[module].jit_map = strpool_add(&builder->recording->strings, text);
}

Module *builder_module_row(Builder *builder, ModuleId module) {
    return &builder->recording->modules.items[module];
}

static bool locations_equal(const Location *a, const Location *b) {
    return a->address == b->address && a->module == b->module && a->name == b->name && a->file == b->file &&
           a->line == b->line && a->remark == b->remark && a->flags == b->flags && a->cause == b->cause &&
           a->wait == b->wait && a->defined_in == b->defined_in && a->traits == b->traits;
}

LocationId builder_location(Builder *builder, const Location *location) {
    Recording *recording = builder->recording;
    uint64_t hash = hash_mix(location->address ^ hash_pair(location->remark, location->file),
                             hash_u64(hash_pair(location->module, location->name)) +
                                 hash_pair(location->line, (uint32_t)location->flags << 8 | location->cause));
    HashProbe probe = hashindex_probe(&builder->locations, hash);
    for (LocationId id; hashindex_next(&builder->locations, &probe, &id);)
        if (locations_equal(&recording->locations.items[id], location))
            return id;
    if (!has_room(builder, recording->locations.count))
        return 0;
    Location row = *location;
    hashindex_add(&builder->locations, hash, (LocationId)recording->locations.count);
    vec_push(&recording->locations, row);
    return (LocationId)recording->locations.count - 1;
}

// A caller's first callee is nearly always the next row. That row is tried first and is not indexed, which keeps most
// stacks out of the index and avoids most cache misses.
StackId builder_stack(Builder *builder, StackId parent, LocationId location) {
    Recording *recording = builder->recording;
    StackId fresh = (StackId)recording->stacks.count;
    if (!has_room(builder, fresh))
        return 0;
    StackId id = parent + 1;
    const Stack *stacks = recording->stacks.items;
    bool is_another = id < fresh && (stacks[id].parent != parent || stacks[id].location != location);
    if (is_another)
        id = idmap_intern(&builder->stacks, hash_pair(parent, location), fresh);
    if (id == fresh) {
        uint32_t depth = parent == NO_ID ? 1 : builder->depths.items[parent] + 1;
        if (depth > LIMIT_STACK_DEPTH)
            refuse(builder, "a stack has more frames than", LIMIT_STACK_DEPTH);
        vec_push(&builder->depths, depth);
        vec_push(&recording->stacks, (Stack){parent, location});
    }
    return id;
}

StackId builder_broken_root(Builder *builder, Cause cause, ModuleId blamed) {
    return builder_stack(builder, NO_ID,
                         builder_location(builder, &(Location){.module = blamed, .cause = (uint8_t)cause}));
}

ThreadId builder_thread(Builder *builder, uint32_t pid, uint32_t tid, Str process, Str name) {
    Recording *recording = builder->recording;
    Thread row = {current_source(builder), pid, tid, builder_string(builder, process), 0};
    row.name = builder_string(builder, name);
    uint64_t hash = hash_bytes(&row, sizeof row);
    HashProbe probe = hashindex_probe(&builder->threads, hash);
    for (ThreadId id; hashindex_next(&builder->threads, &probe, &id);)
        if (memcmp(&recording->threads.items[id], &row, sizeof row) == 0)
            return id;
    hashindex_add(&builder->threads, hash, (ThreadId)recording->threads.count);
    vec_push(&recording->threads, row);
    return (ThreadId)recording->threads.count - 1;
}

// A merged event has only the qualities that all its sources have.
EventId builder_event_measuring(Builder *builder, Measure measure, Str name, Unit unit, uint32_t flags) {
    Recording *recording = builder->recording;
    StrId name_id = builder_string(builder, name);
    for (EventId id = builder->first_mergeable; id < builder->earlier.count; id++) {
        Event *event = &recording->events.items[id];
        if (event->name == name_id && event->unit == unit) {
            event->flags &= flags;
            if (event->measure != measure)
                event->measure = measure_from_name(name, unit);
            return id;
        }
    }
    if (recording->events.count >= LIMIT_EVENTS) {
        refuse(builder, "more events than", LIMIT_EVENTS);
        return 0;
    }
    vec_push(&recording->events, (Event){.name = name_id, .unit = unit, .measure = measure, .flags = flags});
    return (EventId)recording->events.count - 1;
}

EventId builder_event(Builder *builder, Str name, Unit unit, uint32_t flags) {
    return builder_event_measuring(builder, measure_from_name(name, unit), name, unit, flags);
}

Event *builder_event_row(Builder *builder, EventId event) {
    return &builder->recording->events.items[event];
}

void builder_separate_events(Builder *builder) {
    builder->first_mergeable = (EventId)builder->recording->events.count;
}

void builder_set_diff(Builder *builder, EventId before, EventId after) {
    builder->recording->before = before;
    builder->recording->after = after;
    builder->recording->first_after = builder->first_mergeable ? builder->first_mergeable : after;
}

static void *resize_optional(void *column, size_t capacity, size_t size) {
    return column ? memory_resize(column, capacity, size) : NULL;
}

static void grow_columns(Event *event) {
    size_t capacity = event->capacity = MAX(64, event->capacity * 2);
    event->stack = memory_resize(event->stack, capacity, sizeof *event->stack);
    event->thread = memory_resize(event->thread, capacity, sizeof *event->thread);
    event->weights = memory_resize(event->weights, capacity, sizeof *event->weights);
    event->time = resize_optional(event->time, capacity, sizeof *event->time);
    event->merged = resize_optional(event->merged, capacity, sizeof *event->merged);
    event->calls = resize_optional(event->calls, capacity, sizeof *event->calls);
    event->memory = resize_optional(event->memory, capacity, sizeof *event->memory);
    event->access = resize_optional(event->access, capacity, sizeof *event->access);
    event->wakers = resize_optional(event->wakers, capacity, sizeof *event->wakers);
}

static void set_optional(const Event *event, uint64_t **column, uint64_t value, bool needed) {
    if (!*column && needed)
        *column = memory_zeroed(event->capacity, sizeof **column);
    if (*column)
        (*column)[event->count] = value;
}

static StackId stack_for_none(Builder *builder) {
    Location location = {.module = NO_ID, .cause = CAUSE_UNNAMED_IN_INPUT};
    location.name = builder_string(builder, STR("[no frames]"));
    StackId root = builder_broken_root(builder, CAUSE_NO_CALL_GRAPH, NO_ID);
    return builder_stack(builder, root, builder_location(builder, &location));
}

void builder_sample(Builder *builder, EventId id, const Sample *sample) {
    Event *event = &builder->recording->events.items[id];
    if (!has_room(builder, event->count))
        return;
    if (!(sample->weight >= 0 && sample->weight <= MAX_WEIGHT)) {
        if (!builder->failed)
            error_set(&builder->failure, "check how the file was written", "a weight is negative, or above 1e30");
        builder->failed = true;
        return;
    }
    if (event->count == event->capacity)
        grow_columns(event);
    event->stack[event->count] = sample->stack != NO_ID ? sample->stack : stack_for_none(builder);
    event->thread[event->count] = sample->thread;
    event->weights[event->count] = sample->weight;
    set_optional(event, &event->time, sample->time, event->flags & EVENT_HAS_TIME);
    set_optional(event, &event->merged, sample->merged, sample->merged > 1);
    set_optional(event, &event->calls, sample->calls, sample->calls);
    set_optional(event, &event->memory, sample->memory, sample->memory);
    if (!event->access && (sample->access.address || sample->access.source || sample->access.latency))
        event->access = memory_zeroed(event->capacity, sizeof *event->access);
    if (event->access)
        event->access[event->count] = sample->access;
    if (!event->wakers && sample->waker.kind != WAKER_UNKNOWN)
        event->wakers = memory_zeroed(event->capacity, sizeof *event->wakers);
    if (event->wakers)
        event->wakers[event->count] = sample->waker;
    event->samples += event_samples_in(event, event->count++);
    if (event->count % WATCHED_SAMPLES == 0 && builder->watcher)
        builder->watcher(builder->watcher_context, builder);
}

void builder_watch(Builder *builder, BuilderWatcher *watcher, void *context) {
    builder->watcher = watcher;
    builder->watcher_context = context;
}

void builder_diagnosis(Builder *builder, const Diagnosis *diagnosis) {
    vec_push(&builder->recording->diagnoses, *diagnosis);
}

void builder_lead(Builder *builder, const Lead *lead) {
    vec_push(&builder->recording->leads, *lead);
}

bool builder_check(const Builder *builder, Error *error) {
    if (builder->failed)
        *error = builder->failure;
    return !builder->failed;
}

BuilderMark builder_mark(Builder *builder) {
    const Recording *recording = builder->recording;
    return (BuilderMark){recording->facts.count,     recording->notes.count,     recording->modules.count,
                         recording->locations.count, recording->stacks.count,    recording->threads.count,
                         recording->events.count,    recording->diagnoses.count, *builder_source(builder)};
}

static size_t cut_index(HashIndex *index, size_t rows) {
    HashIndex kept = hashindex_copy(index, (uint32_t)rows);
    hashindex_free(index);
    *index = kept;
    return rows;
}

void builder_rewind(Builder *builder, const BuilderMark *mark) {
    Recording *recording = builder->recording;
    recording->lineage = new_lineage();
    *builder_source(builder) = mark->source;
    recording->facts.count = mark->facts;
    recording->notes.count = mark->notes;
    recording->diagnoses.count = mark->diagnoses;
    recording->modules.count = cut_index(&builder->modules, mark->modules);
    recording->locations.count = cut_index(&builder->locations, mark->locations);
    recording->threads.count = cut_index(&builder->threads, mark->threads);
    recording->stacks.count = builder->depths.count = mark->stacks;
    IdMap stacks = idmap_copy(&builder->stacks, (uint32_t)mark->stacks);
    idmap_free(&builder->stacks);
    builder->stacks = stacks;
    while (recording->events.count > mark->events)
        event_free_columns(&vec_pop(&recording->events));
    for (EventId id = 0; id < recording->events.count; id++)
        for (Event *event = &recording->events.items[id]; event->count > earlier_rows(builder, id);)
            event->samples -= event_samples_in(event, --event->count);
}

Builder *builder_fork(const Builder *builder) {
    Builder *fork = memory_alloc(1, sizeof *fork);
    *fork = *builder;
    fork->recording = recording_copy(builder->recording);
    fork->recording->partial = true;
    fork->watcher = NULL;
    fork->modules = fork->locations = fork->threads = (HashIndex){0};
    fork->stacks = (IdMap){0};
    vec_unshare(&fork->depths);
    vec_unshare(&fork->earlier);
    return fork;
}

Builder *builder_branch(const Builder *builder) {
    Builder *branch = builder_fork(builder);
    branch->recording->lineage = new_lineage();
    branch->modules = hashindex_copy(&builder->modules, NO_ID);
    branch->locations = hashindex_copy(&builder->locations, NO_ID);
    branch->threads = hashindex_copy(&builder->threads, NO_ID);
    branch->stacks = idmap_copy(&builder->stacks, NO_ID);
    return branch;
}

Recording *builder_restart(Builder *builder) {
    Builder *old = builder_new();
    Builder fresh = *old;
    *old = *builder;
    *builder = fresh;
    vec_push(&builder->recording->sources, (Source){0});
    Recording *held = recording_retain(old->recording);
    builder_abandon(old);
    return held;
}

// For each stack, whether it holds a frame that ran beside its caller.
static bool *find_parallel_stacks(const Recording *recording) {
    bool *parallel = memory_zeroed(recording->stacks.count, sizeof *parallel);
    for (size_t i = 0; i < recording->stacks.count; i++) {
        Stack stack = recording->stacks.items[i];
        parallel[i] = (recording->locations.items[stack.location].flags & FRAME_PARALLEL) ||
                      (stack.parent != NO_ID && parallel[stack.parent]);
    }
    return parallel;
}

static void sum_event(Event *event, const bool *parallel) {
    if (!(event->flags & EVENT_HAS_TIME) || !event->time) {
        event->flags &= ~(uint32_t)(EVENT_HAS_TIME | EVENT_SPANS);
        free(event->time);
        event->time = NULL;
    }
    event->weight = 0;
    event->last_time = 0;
    for (size_t i = 0; i < event->count; i++) {
        event->weight += parallel[event->stack[i]] ? 0 : event->weights[i];
        if (event->time)
            event->last_time = MAX(event->last_time, event_end_of(event, i));
    }
}

Recording *builder_finish(Builder *builder, Error *error) {
    Recording *recording = NULL;
    if (builder_check(builder, error)) {
        end_source(builder);
        recording = recording_retain(builder->recording);
        bool *parallel = find_parallel_stacks(recording);
        for (size_t i = 0; i < recording->events.count; i++)
            sum_event(&recording->events.items[i], parallel);
        free(parallel);
    }
    builder_abandon(builder);
    return recording;
}

void builder_abandon(Builder *builder) {
    recording_release(builder->recording);
    hashindex_free(&builder->modules);
    hashindex_free(&builder->locations);
    hashindex_free(&builder->threads);
    idmap_free(&builder->stacks);
    vec_free(&builder->depths);
    vec_free(&builder->earlier);
    free(builder);
}
