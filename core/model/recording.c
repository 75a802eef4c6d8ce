#include "core/model/recording.h"

#include <stdio.h>

static bool is_busier(const Event *event, const Event *other) {
    if ((event->count > 0) != (other->count > 0))
        return event->count > 0;
    if ((event->flags ^ other->flags) & EVENT_PREFERRED)
        return event->flags & EVENT_PREFERRED;
    return event->samples > other->samples;
}

EventId recording_busiest_event_in(const Recording *recording, EventId from, EventId to) {
    EventId best = from;
    for (EventId id = from; id < to; id++)
        if (is_busier(&recording->events.items[id], &recording->events.items[best]))
            best = id;
    return best;
}

EventId recording_busiest_event(const Recording *recording) {
    return recording_busiest_event_in(recording, 0, (EventId)recording->events.count);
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

const char *unit_name(Unit unit) {
    static const char *const names[] = {"samples", "events", "nanoseconds", "bytes"};
    return names[unit];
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

// perf keeps at most 20 bytes of an id.
bool build_id_equal(const BuildId *a, const BuildId *b) {
    size_t length = a->length == 20 || b->length == 20 ? 20 : sizeof a->bytes;
    for (size_t i = 0; i < length; i++)
        if ((i < a->length ? a->bytes[i] : 0) != (i < b->length ? b->bytes[i] : 0))
            return false;
    return a->length && b->length;
}

Recording *recording_retain(Recording *recording) {
    atomic_fetch_add(&recording->references, 1);
    return recording;
}

static void free_columns(Event *event) {
    free(event->stack);
    free(event->thread);
    free(event->weights);
    free(event->time);
    free(event->merged);
    free(event->calls);
    free(event->memory);
    free(event->access);
}

void recording_release(Recording *recording) {
    if (!recording || atomic_fetch_sub(&recording->references, 1) != 1)
        return;
    for (size_t i = 0; i < recording->events.count; i++)
        free_columns(&recording->events.items[i]);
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
    free(recording);
}
