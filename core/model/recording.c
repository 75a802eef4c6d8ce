#include "core/model/recording.h"

#include <stdio.h>

static bool is_busier(const Event *event, const Event *other) {
    if ((event->count > 0) != (other->count > 0))
        return event->count > 0;
    if ((event->flags ^ other->flags) & EVENT_PREFERRED)
        return event->flags & EVENT_PREFERRED;
    if (event_traits(event)->is_derived != event_traits(other)->is_derived)
        return event_traits(other)->is_derived;
    return event->samples > other->samples;
}

EventId recording_busiest_event_in(const Recording *recording, EventId from, EventId to) {
    EventId best = from;
    for (EventId id = from; id < to; id++)
        if (is_busier(&recording->events.items[id], &recording->events.items[best]))
            best = id;
    return best;
}

EventId recording_other_time(const Recording *recording, EventId event) {
    EventId other = NO_ID;
    size_t others = 0;
    for (EventId id = 0; id < recording->events.count; id++) {
        if (id != event && recording->events.items[id].count) {
            other = id;
            others++;
        }
    }
    return others == 1 && recording_wall_time(recording) != NO_ID ? other : NO_ID;
}

EventId recording_busiest_event(const Recording *recording) {
    return recording_busiest_event_in(recording, 0, (EventId)recording->events.count);
}

uint64_t recording_elapsed(const Recording *recording) {
    uint64_t elapsed = 0;
    for (size_t i = 0; i < recording->sources.count; i++)
        elapsed = MAX(elapsed, recording->sources.items[i].elapsed);
    for (size_t i = 0; i < recording->events.count; i++)
        elapsed = MAX(elapsed, recording->events.items[i].last_time);
    return elapsed;
}

static bool is_timer(const Event *event) {
    return event->flags & EVENT_TIMER;
}

static bool has_waits(const Event *event) {
    return event_traits(event)->has_waits;
}

// The last wanted event that has rows and counts nanoseconds.
static EventId last_timed_event(const Recording *recording, bool (*is_wanted)(const Event *)) {
    EventId first = recording->first_after == NO_ID ? 0 : recording->first_after;
    for (EventId id = (EventId)recording->events.count; id-- > first;) {
        const Event *event = &recording->events.items[id];
        if (event->count && event->unit == UNIT_NANOSECONDS && is_wanted(event))
            return id;
    }
    return NO_ID;
}

uint64_t recording_cpu_time(const Recording *recording) {
    EventId timer = last_timed_event(recording, is_timer);
    if (timer != NO_ID)
        return (uint64_t)MIN(recording->events.items[timer].weight, 0x1p63);
    uint64_t sum = 0;
    for (size_t i = 0; i < recording->sources.count; i++)
        sum = (recording->after == NO_ID ? sum : 0) + recording->sources.items[i].cpu_time;
    return sum;
}

EventId recording_wall_time(const Recording *recording) {
    return last_timed_event(recording, has_waits);
}

EventId recording_find_event(const Recording *recording, const char *name, EventId from, EventId to) {
    EventId started = NO_ID;
    size_t starts = 0;
    for (EventId id = from; id < to; id++) {
        Str own = strpool_str(&recording->strings, recording->events.items[id].name);
        if (str_is(own, name))
            return id;
        if (str_starts(own, name)) {
            started = id;
            starts++;
        }
    }
    uint64_t index;
    if (starts == 1)
        return started;
    return str_to_u64(str_from(name), 10, &index) && index < to - from ? from + (EventId)index : NO_ID;
}

void build_id_to_hex(const BuildId *id, char *hex) {
    hex[0] = '\0';
    for (size_t i = 0; i < MIN(id->length, sizeof id->bytes); i++)
        snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
}

bool build_id_from_hex(Str hex, BuildId *id) {
    BuildId parsed = {0};
    if (hex.len == 0 || hex.len % 2 || hex.len > 2 * sizeof parsed.bytes)
        return false;
    for (uint64_t byte; hex.len; hex = str_skip(hex, 2)) {
        if (!str_to_u64(str_slice(hex, 0, 2), 16, &byte))
            return false;
        parsed.bytes[parsed.length++] = (uint8_t)byte;
    }
    *id = parsed;
    return true;
}

static uint8_t padded_byte(const BuildId *id, size_t index) {
    return index < id->length ? id->bytes[index] : 0;
}

// perf keeps at most 20 bytes of an id.
bool build_id_equal(const BuildId *a, const BuildId *b) {
    size_t length = a->length == 20 || b->length == 20 ? 20 : sizeof a->bytes;
    for (size_t i = 0; i < length; i++)
        if (padded_byte(a, i) != padded_byte(b, i))
            return false;
    return a->length && b->length;
}

Recording *recording_retain(Recording *recording) {
    atomic_fetch_add(&recording->references, 1);
    return recording;
}

static void unshare_columns(Event *event) {
    size_t count = event->capacity = event->count;
    event->stack = vec_copy_items(event->stack, count, sizeof *event->stack);
    event->thread = vec_copy_items(event->thread, count, sizeof *event->thread);
    event->weights = vec_copy_items(event->weights, count, sizeof *event->weights);
    event->time = vec_copy_items(event->time, count, sizeof *event->time);
    event->merged = vec_copy_items(event->merged, count, sizeof *event->merged);
    event->calls = vec_copy_items(event->calls, count, sizeof *event->calls);
    event->memory = vec_copy_items(event->memory, count, sizeof *event->memory);
    event->access = vec_copy_items(event->access, count, sizeof *event->access);
    event->wakers = vec_copy_items(event->wakers, count, sizeof *event->wakers);
}

Recording *recording_copy(const Recording *recording) {
    Recording *copy = vec_copy_items(recording, 1, sizeof *copy);
    atomic_init(&copy->references, 1);
    copy->strings = strpool_copy(&recording->strings);
    vec_unshare(&copy->sources);
    vec_unshare(&copy->facts);
    vec_unshare(&copy->notes);
    vec_unshare(&copy->modules);
    vec_unshare(&copy->locations);
    vec_unshare(&copy->stacks);
    vec_unshare(&copy->threads);
    vec_unshare(&copy->events);
    vec_unshare(&copy->diagnoses);
    vec_unshare(&copy->leads);
    for (size_t i = 0; i < copy->events.count; i++)
        unshare_columns(&copy->events.items[i]);
    return copy;
}

void event_free_columns(Event *event) {
    free(event->stack);
    free(event->thread);
    free(event->weights);
    free(event->time);
    free(event->merged);
    free(event->calls);
    free(event->memory);
    free(event->access);
    free(event->wakers);
}

void recording_release(Recording *recording) {
    if (!recording || atomic_fetch_sub(&recording->references, 1) != 1)
        return;
    for (size_t i = 0; i < recording->events.count; i++)
        event_free_columns(&recording->events.items[i]);
    strpool_free(&recording->strings);
    vec_free(&recording->sources);
    vec_free(&recording->facts);
    vec_free(&recording->notes);
    vec_free(&recording->modules);
    vec_free(&recording->locations);
    vec_free(&recording->stacks);
    vec_free(&recording->threads);
    vec_free(&recording->events);
    vec_free(&recording->diagnoses);
    vec_free(&recording->leads);
    free(recording);
}
