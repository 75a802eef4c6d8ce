#include "loaders/formats/traces/speedscope.h"

#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/json_kind.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/common/nested_spans.h"

#include <math.h>

// The first stands for any unit that is not listed.
static const struct UnitRow {
    const char *spelling, *event;
    Unit unit;
    double scale;
} UNITS[] = {
    {"none", "samples", UNIT_SAMPLES, 1},
    {"bytes", "bytes", UNIT_BYTES, 1},
    {"nanoseconds", "time", UNIT_NANOSECONDS, 1},
    {"microseconds", "time", UNIT_NANOSECONDS, 1e3},
    {"milliseconds", "time", UNIT_NANOSECONDS, 1e6},
    {"seconds", "time", UNIT_NANOSECONDS, 1e9},
};

// Members may come in any order, so the long ones are read once the others are known.
typedef struct {
    StrId name;
    const struct UnitRow *unit;
    JsonScan samples, weights, events, extras;
    EventId event;
    ThreadId thread;
} ProfileHead;

typedef struct {
    const Load *load;
    Builder *builder;
    StrId exporter;
    StrBuf scratch;
    Frames spellings;
    IdVec frames; // The location of each.
    VEC(ProfileHead) profiles;
    IdMap events; // By name and unit.
    Tracks tracks;
    size_t bad_frames, bad_weights, bad_events, unknown_units;
} Reader;

static Str text_of(const Reader *reader, StrId id) {
    return strpool_str(&builder_recording(reader->builder)->strings, id);
}

static bool is_present(const JsonScan *scan) {
    return scan->text.ptr != NULL;
}

static bool is_by_perfview(const Reader *reader) {
    return str_starts(text_of(reader, reader->exporter), "Microsoft.Diagnostics");
}

static ModuleId find_module(Reader *reader, StrId name) {
    return name ? builder_module(reader->builder, &(Module){.kind = MODULE_LABEL, .path = name, .name = name}) : NO_ID;
}

static LocationId restore_frame(Reader *reader, Location location, JsonScan extras) {
    FrameMarks marks = marks_read_frame(extras, reader->builder);
    marks.flags &= FRAME_SHOWN_FLAGS;
    location.module = find_module(reader, marks_read_string(extras, "module", reader->builder));
    return marks_restore(reader->builder, location, marks);
}

// PerfView spells frames as the other Windows tools do: "module!function", "module!?" and "BROKEN".
static LocationId foreign_frame(Reader *reader, Location location) {
    Str name = text_of(reader, location.name);
    if (is_by_perfview(reader))
        return frames_parse(&reader->spellings, name);
    marks_name_foreign(reader->builder, &location, name);
    return builder_location(reader->builder, &location);
}

static uint32_t find_index(JsonScan object, const char *key) {
    JsonScan value = scan_find(object, key);
    return scan_index(&value);
}

static void read_frame(Reader *reader, JsonScan *scan) {
    JsonScan frame = scan_defer(scan), extras = scan_find(frame, "perfwalk");
    if (scan->failed)
        return;
    uint32_t line = find_index(frame, "line");
    Location location = {.module = NO_ID, .line = line == NO_ID ? 0 : line};
    location.name = marks_read_string(frame, "name", reader->builder);
    location.file = marks_read_string(frame, "file", reader->builder);
    vec_push(&reader->frames,
             extras.failed ? foreign_frame(reader, location) : restore_frame(reader, location, extras));
}

static void read_shared(Reader *reader, JsonScan *scan) {
    if (!scan_enter(scan, '{'))
        return;
    for (Str key; scan_member(scan, &key);) {
        if (!str_is(key, "frames"))
            scan_value(scan);
        else if (scan_enter(scan, '['))
            while (scan_element(scan))
                read_frame(reader, scan);
    }
}

static const struct UnitRow *read_unit(Reader *reader, JsonScan *scan) {
    Str spelling = scan_text(scan, &reader->scratch);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (str_is_nocase(spelling, UNITS[i].spelling))
            return &UNITS[i];
    reader->unknown_units++;
    return &UNITS[0];
}

static void read_profile_head(Reader *reader, JsonScan *scan) {
    ProfileHead head = {.unit = &UNITS[0], .thread = NO_ID};
    if (!scan_enter(scan, '{'))
        return;
    for (Str key; scan_member(scan, &key);) {
        if (str_is(key, "name"))
            head.name = builder_string(reader->builder, scan_text(scan, &reader->scratch));
        else if (str_is(key, "unit"))
            head.unit = read_unit(reader, scan);
        else if (str_is(key, "samples"))
            head.samples = scan_defer(scan);
        else if (str_is(key, "weights"))
            head.weights = scan_defer(scan);
        else if (str_is(key, "events"))
            head.events = scan_defer(scan);
        else if (str_is(key, "perfwalk"))
            head.extras = scan_defer(scan);
        else
            scan_value(scan);
    }
    vec_push(&reader->profiles, head);
}

static void read_outline(Reader *reader, JsonScan *scan) {
    JsonScan shared = {0};
    bool is_object = scan_enter(scan, '{');
    for (Str key; is_object && scan_member(scan, &key);) {
        if (str_is(key, "exporter"))
            reader->exporter = builder_string(reader->builder, scan_text(scan, &reader->scratch));
        else if (str_is(key, "shared"))
            shared = scan_defer(scan);
        else if (!str_is(key, "profiles"))
            scan_value(scan);
        else if (scan_enter(scan, '['))
            while (scan_element(scan))
                read_profile_head(reader, scan);
    }
    scan->failed |= scan_peek(scan) != 0;
    read_shared(reader, &shared);
    if (shared.failed && is_present(&shared))
        *scan = shared;
}

// Profiles of one name and unit share an event, which has only the qualities that they all have.
static EventId find_event(Reader *reader, Measure measure, StrId name, Unit unit, uint32_t flags) {
    EventId event = idmap_get(&reader->events, hash_pair(name, unit));
    if (event == NO_ID) {
        event = builder_event_measuring(reader->builder, measure, text_of(reader, name), unit, flags);
        idmap_set(&reader->events, hash_pair(name, unit), event);
    }
    builder_event_row(reader->builder, event)->flags &= flags;
    return event;
}

static void restore_owner(Reader *reader, ProfileHead *head) {
    JsonScan extras = head->extras;
    uint32_t flags = marks_read(extras, MARKS_EVENT) & ~(uint32_t)(EVENT_HAS_TIME | EVENT_SPANS);
    StrId event = marks_read_string(extras, "event", reader->builder);
    Measure measure = marks_read_measure(extras, text_of(reader, event));
    head->event = find_event(reader, measure, event, marks_read_unit(extras), flags);
    if (scan_find(extras, "thread").failed)
        return;
    Str process = marks_read_text(extras, "process", reader->builder);
    Str name = marks_read_text(extras, "thread", reader->builder);
    head->thread = builder_thread(reader->builder, find_index(extras, "pid"), find_index(extras, "tid"), process, name);
}

// Several profiles are the threads of one program. Only opens and closes say when things happened, and PerfView makes
// those up from its samples.
static void choose_owner(Reader *reader, ProfileHead *head) {
    uint32_t flags = reader->spellings.marks_broken ? EVENT_KNOWS_ROOTS : 0;
    if (is_present(&head->events) && head->unit->unit == UNIT_NANOSECONDS)
        flags |= EVENT_HAS_TIME | EVENT_SPANS | (is_by_perfview(reader) ? 0 : EVENT_MEASURED);
    Str name = str_from(head->unit->event);
    Unit unit = head->unit->unit;
    head->event = find_event(reader, measure_from_name(name, unit), builder_string(reader->builder, name), unit, flags);
    if (reader->profiles.count > 1)
        head->thread = builder_thread(reader->builder, NO_ID, NO_ID, STR(""), text_of(reader, head->name));
}

// Times are whole nanoseconds: 0.3 ms is not quite 300,000 ns to a double.
static bool read_value(JsonScan *scan, const struct UnitRow *unit, double *value) {
    if (!scan_number(scan, value))
        return false;
    if (unit->scale > 1)
        *value = round(*value * unit->scale);
    return fabs(*value) < TRACK_TIME_LIMIT;
}

static LocationId read_frame_index(Reader *reader, JsonScan *scan) {
    uint32_t index = scan_index(scan);
    if (index < reader->frames.count)
        return reader->frames.items[index];
    if (!scan->failed)
        reader->bad_frames++;
    return builder_location(reader->builder, &(Location){.module = NO_ID, .cause = CAUSE_UNNAMED_IN_INPUT});
}

static StackId read_stack(Reader *reader, JsonScan *scan) {
    StackId stack = NO_ID;
    if (scan_enter(scan, '['))
        while (scan_element(scan))
            stack = builder_stack(reader->builder, stack, read_frame_index(reader, scan));
    return stack;
}

static void read_samples(Reader *reader, ProfileHead *head) {
    bool counts_samples = builder_event_row(reader->builder, head->event)->unit == UNIT_SAMPLES;
    bool has_weights = scan_enter(&head->weights, '[');
    if (!scan_enter(&head->samples, '['))
        return;
    while (scan_element(&head->samples)) {
        Sample sample = {.stack = read_stack(reader, &head->samples), .thread = head->thread};
        has_weights = has_weights && scan_element(&head->weights);
        if (!has_weights || !read_value(&head->weights, head->unit, &sample.weight) || sample.weight < 0 ||
            head->samples.failed) {
            reader->bad_weights++;
            continue;
        }
        sample.merged = counts_samples && sample.weight > 1 ? (uint64_t)sample.weight : 0;
        builder_sample(reader->builder, head->event, &sample);
    }
    while (has_weights && scan_element(&head->weights)) {
        scan_value(&head->weights);
        reader->bad_weights++;
    }
}

static void read_event(Reader *reader, ProfileHead *head, uint32_t track) {
    JsonScan *scan = &head->events;
    LocationId location = NO_ID;
    double time = 0;
    bool is_object = scan_enter(scan, '{'), has_time = false;
    Str type = {0};
    for (Str key; is_object && scan_member(scan, &key);) {
        if (str_equal(key, STR("type")))
            type = scan_text(scan, &reader->scratch);
        else if (str_equal(key, STR("frame")))
            location = read_frame_index(reader, scan);
        else if (str_equal(key, STR("at")))
            has_time = read_value(scan, head->unit, &time);
        else
            scan_value(scan);
    }
    bool is_whole = has_time && location != NO_ID && !scan->failed;
    if (is_whole && str_equal(type, STR("O")))
        tracks_begin(&reader->tracks, track, time, location);
    else if (is_whole && str_equal(type, STR("C")))
        tracks_end(&reader->tracks, track, time, location);
    else
        reader->bad_events++;
}

static void read_profile(Reader *reader, ProfileHead *head) {
    if (is_present(&head->extras))
        restore_owner(reader, head);
    else
        choose_owner(reader, head);
    if (!is_present(&head->events)) {
        read_samples(reader, head);
    } else if (scan_enter(&head->events, '[')) {
        uint32_t track = tracks_add(&reader->tracks, head->event, head->thread);
        while (scan_element(&head->events))
            read_event(reader, head, track);
    }
}

static void note_failure(Reader *reader, const JsonScan *scan) {
    strbuf_truncate(&reader->scratch, 0);
    scan_describe_failure(scan, &reader->scratch);
    builder_note(reader->builder, "The file %s; what follows is missing.", strbuf_text(&reader->scratch));
}

// Finding the line takes a pass over the file, so only the first fault is told.
static const JsonScan *first_failure(const Reader *reader, const JsonScan *outline) {
    for (size_t i = 0; i < reader->profiles.count; i++) {
        const ProfileHead *head = &reader->profiles.items[i];
        const JsonScan *lists[] = {&head->samples, &head->weights, &head->events};
        for (size_t l = 0; l < COUNT_OF(lists); l++)
            if (lists[l]->failed && is_present(lists[l]))
                return lists[l];
    }
    return outline->failed ? outline : NULL;
}

static void note_damage(Reader *reader, const JsonScan *outline) {
    const JsonScan *failure = first_failure(reader, outline);
    if (failure)
        note_failure(reader, failure);
    if (reader->bad_frames)
        builder_note(reader->builder, "Frame numbers that are not in the file's table have no name: %zu.",
                     reader->bad_frames);
    if (reader->bad_weights)
        builder_note(reader->builder, "Samples that lack a stack or a valid weight are skipped: %zu.",
                     reader->bad_weights);
    if (reader->bad_events)
        builder_note(reader->builder, "Events without a valid type, frame or time are skipped: %zu.",
                     reader->bad_events);
    if (reader->unknown_units)
        builder_note(reader->builder, "Profiles in an unknown unit are read as counts: %zu.", reader->unknown_units);
}

static bool read_file(Reader *reader, Error *error) {
    const Load *load = reader->load;
    JsonScan scan = scan_open(load->input, load->progress);
    progress_begin(load->progress, "Reading samples", load->input->size);
    read_outline(reader, &scan);
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    if (scan.failed && (!reader->profiles.count || !reader->frames.count)) {
        strbuf_truncate(&reader->scratch, 0);
        scan_describe_failure(&scan, &reader->scratch);
        return error_set(error, "copy or export it again", "the file %s, before its %s", strbuf_text(&reader->scratch),
                         reader->profiles.count ? "frames" : "profiles");
    }
    if (!reader->profiles.count)
        return error_set(error, "export it again", "the file holds no speedscope profiles");
    if (reader->exporter)
        builder_fact(reader->builder, "Written by", "%.*s", STR_ARG(text_of(reader, reader->exporter)));
    for (size_t i = 0; i < reader->profiles.count && !progress_cancelled(load->progress); i++)
        read_profile(reader, &reader->profiles.items[i]);
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    note_damage(reader, &scan);
    return tracks_emit(&reader->tracks, load, 0, false, error);
}

static bool speedscope_load(const Load *load, Error *error) {
    Reader reader = {.load = load, .builder = load->builder, .spellings = {.builder = load->builder}};
    bool ok = read_file(&reader, error);
    strbuf_free(&reader.scratch);
    frames_close(&reader.spellings);
    vec_free(&reader.frames);
    vec_free(&reader.profiles);
    idmap_free(&reader.events);
    tracks_free(&reader.tracks);
    return ok;
}

static Sniff speedscope_sniff(const Input *input) {
    return json_kind(input) == JSON_SPEEDSCOPE ? SNIFF_SURE : SNIFF_NO;
}

const Format speedscope_format = {
    .name = "speedscope",
    .summary = "speedscope JSON, sampled or evented",
    .sniff = speedscope_sniff,
    .load = speedscope_load,
    .write = speedscope_write,
    .extension = ".speedscope.json",
};
