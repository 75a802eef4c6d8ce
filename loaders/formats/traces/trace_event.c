// Trace-event JSON, from uftrace, clang -ftime-trace, tracing-chrome and others: an array of events, alone or under
// "traceEvents". The array need not be closed, as a tracer may be killed at any time.
#include "loaders/formats/traces/trace_event.h"

#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/json_kind.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/common/nested_spans.h"
#include "loaders/formats/traces/v8_profile.h"

#include <math.h>

// The members of one event that matter.
typedef struct {
    Str phase, name, category, id, pid, tid, timestamp, duration;
    Str file; // Only tracing-chrome writes it. Its category is then the path of a Rust module.
    uint32_t line;
    JsonScan arguments;
    JsonScan frame, weight; // Of a sample. The frame is one of the trace's "stackFrames".
} TraceEvent;

typedef struct {
    uint32_t pid, tid;
    bool is_async;
} TrackOwner;

// The CPU samples of V8, which come in chunks.
typedef struct {
    V8Profile profile;
    TrackOwner owner;
} TraceProfile;

typedef struct {
    const Load *load;
    JsonScan scan;
    StrBuf phase, name, category, pid, tid, timestamp, duration, file, scratch;

    Frames spellings; // For PerfView's "module!function".
    StrPool names;
    IdVec locations; // For each of `names`.
    StrPool ids;     // Of asynchronous runs, and of processes and threads that are not numbers.

    Tracks tracks;
    VEC(TrackOwner) owners; // For each track.
    IdMap thread_tracks, async_tracks;
    IdMap process_names, thread_names; // To builder strings.

    VEC(TraceProfile) profiles;
    IdMap profile_index; // By pid and id.
    V8Profile listed;    // The trace's own samples. Until the threads have their names, `thread` is one of `samplers`.
    VEC(TrackOwner) samplers;
    IdMap sampler_index;

    bool has_origin, from_samples, has_duration;
    int64_t origin;
    size_t without_duration, malformed, summaries, stackless_samples, repeated_samples;
    StrBuf other_data; // The names of the parts of the file that are not read.
} Trace;

// Microseconds, as nanoseconds. A double cannot hold a time since 1970 to the nanosecond, so plain digits go apart.
static bool parse_time(Str text, int64_t *time) {
    Str fraction = text, digits = str_cut(&fraction, '.');
    uint64_t whole, part = 0;
    if (str_to_u64(digits, 10, &whole) && whole < (uint64_t)(TRACK_TIME_LIMIT / 2000) && fraction.len <= 3 &&
        (!fraction.len || str_to_u64(fraction, 10, &part))) {
        static const uint64_t scale[] = {0, 100, 10, 1};
        *time = (int64_t)(whole * 1000 + part * scale[fraction.len]);
        return true;
    }
    double value;
    if (!str_to_double(text, &value) || fabs(value) >= TRACK_TIME_LIMIT / 2000)
        return false;
    *time = llround(value * 1000);
    return true;
}

// Ids that are not small numbers are numbered from here.
#define FIRST_SPELLED_ID 0x80000000u

static uint32_t parse_id(Trace *trace, Str text) {
    uint64_t number = 0;
    if (!text.len || (str_to_u64(text, 10, &number) && number < FIRST_SPELLED_ID))
        return (uint32_t)number;
    double decimal;
    if (str_to_double(text, &decimal) && decimal >= 0 && decimal < FIRST_SPELLED_ID && decimal == floor(decimal))
        return (uint32_t)decimal;
    return FIRST_SPELLED_ID + strpool_add(&trace->ids, text);
}

// uftrace leaves out the tid of a main thread.
static TrackOwner event_owner(Trace *trace, const TraceEvent *event) {
    uint32_t pid = parse_id(trace, event->pid);
    return (TrackOwner){pid, event->tid.len ? parse_id(trace, event->tid) : pid, false};
}

// Asynchronous events nest by category and id, whichever threads they happen on. tracing-chrome gives the spans of one
// tree the same id, in whichever modules they are.
static uint32_t find_track(Trace *trace, const TraceEvent *event, bool is_async) {
    TrackOwner owner = event_owner(trace, event);
    owner.is_async = is_async;
    uint32_t within = owner.tid;
    if (is_async) {
        Str category = event->file.len ? STR("") : event->category;
        strbuf_truncate(&trace->scratch, 0);
        strbuf_printf(&trace->scratch, "%.*s\n%.*s", STR_ARG(category), STR_ARG(event->id));
        within = strpool_add(&trace->ids, strbuf_str(&trace->scratch));
    }
    uint32_t track = idmap_intern(is_async ? &trace->async_tracks : &trace->thread_tracks, hash_pair(owner.pid, within),
                                  (uint32_t)trace->owners.count);
    if (track == trace->owners.count) {
        tracks_add(&trace->tracks, NO_ID, NO_ID);
        vec_push(&trace->owners, owner);
    }
    return track;
}

// #[instrument] gives a span its function's bare name, which functions of other modules may have too.
static Str whole_name(Trace *trace, const TraceEvent *event) {
    if (!event->file.len || !event->category.len || str_contains(event->name, "::"))
        return event->name;
    strbuf_truncate(&trace->scratch, 0);
    strbuf_add(&trace->scratch, event->category);
    strbuf_add_text(&trace->scratch, "::");
    strbuf_add(&trace->scratch, event->name);
    return strbuf_str(&trace->scratch);
}

static LocationId find_location(Trace *trace, const TraceEvent *event) {
    if (trace->from_samples)
        return frames_parse(&trace->spellings, event->name);
    Str name = whole_name(trace, event);
    StrId id = strpool_add(&trace->names, name);
    while (trace->locations.count <= id)
        vec_push(&trace->locations, NO_ID);
    if (trace->locations.items[id] == NO_ID) {
        Location location = {.module = NO_ID,
                             .file = builder_string(trace->load->builder, event->file),
                             .line = event->line == NO_ID ? 0 : event->line};
        marks_name_foreign(trace->load->builder, &location, name);
        trace->locations.items[id] = builder_location(trace->load->builder, &location);
    }
    return trace->locations.items[id];
}

static Str find_argument(Trace *trace, const TraceEvent *event, const char *wanted) {
    JsonScan value = scan_find(event->arguments, wanted);
    return scan_text(&value, &trace->scratch);
}

static void read_metadata(Trace *trace, const TraceEvent *event) {
    TrackOwner owner = event_owner(trace, event);
    Str name = find_argument(trace, event, "name"), rest = name;
    uint64_t tid;
    // uftrace writes "[TID] NAME", and gives the tid as the pid.
    bool by_uftrace = str_eat(&rest, "[") && str_to_u64(str_cut(&rest, ']'), 10, &tid) && tid == owner.tid;
    StrId text = builder_string(trace->load->builder, by_uftrace ? str_trim(rest) : name);
    if (str_is(event->name, "process_name"))
        idmap_set(&trace->process_names, owner.pid, text);
    else if (str_is(event->name, "thread_name"))
        idmap_set(&trace->thread_names, hash_pair(event->tid.len ? owner.pid : NO_ID, owner.tid), text);
}

static bool read_time(Trace *trace, const TraceEvent *event, double *time) {
    int64_t absolute;
    if (!parse_time(event->timestamp, &absolute))
        return false;
    if (!trace->has_origin)
        trace->origin = absolute;
    trace->has_origin = true;
    *time = (double)(absolute - trace->origin);
    trace->has_duration |= *time != 0 || (event->duration.len && !str_is(event->duration, "0"));
    return true;
}

static void read_edge(Trace *trace, const TraceEvent *event, bool is_end, bool is_async) {
    double time;
    if (!read_time(trace, event, &time)) {
        trace->malformed++;
        return;
    }
    // PerfView makes up begins and ends from its samples.
    trace->from_samples |= str_is(event->category, "sampleEvent");
    uint32_t track = find_track(trace, event, is_async);
    if (is_end)
        tracks_end(&trace->tracks, track, time, event->name.len ? find_location(trace, event) : NO_ID);
    else
        tracks_begin(&trace->tracks, track, time, find_location(trace, event));
}

static void read_whole_call(Trace *trace, const TraceEvent *event) {
    double start;
    int64_t duration;
    // clang repeats the sum of each kind of work as one long event, on a thread that does not exist.
    if (str_starts(event->name, "Total ") && find_argument(trace, event, "avg ms").len)
        trace->summaries++;
    else if (!parse_time(event->duration, &duration) || duration < 0 || !read_time(trace, event, &start))
        trace->malformed++;
    else
        tracks_call(&trace->tracks, find_track(trace, event, false), start,
                    MIN(start + (double)duration, TRACK_TIME_LIMIT), find_location(trace, event));
}

// V8 begins a profile on the thread that it samples, and sends the chunks from another.
static void read_profile_chunk(Trace *trace, const TraceEvent *event) {
    TrackOwner owner = event_owner(trace, event);
    uint32_t id = event->id.len ? strpool_add(&trace->ids, event->id) : NO_ID - (uint32_t)trace->profiles.count;
    uint32_t index = idmap_intern(&trace->profile_index, hash_pair(owner.pid, id), (uint32_t)trace->profiles.count);
    if (index == trace->profiles.count)
        vec_push(&trace->profiles, (TraceProfile){.profile.builder = trace->load->builder, .owner = owner});
    if (str_is(event->name, "Profile"))
        trace->profiles.items[index].owner = owner;
    JsonScan data = scan_find(event->arguments, "data");
    v8_profile_read(&trace->profiles.items[index].profile, &data);
    trace->malformed += data.failed;
}

static void read_sample(Trace *trace, const TraceEvent *event) {
    JsonScan frame = event->frame, weight = event->weight;
    V8Sample sample = {.weight = 1};
    if (!scan_peek(&frame) || (scan_peek(&weight) && (!scan_number(&weight, &sample.weight) || sample.weight <= 0))) {
        trace->stackless_samples++;
        return;
    }
    TrackOwner owner = event_owner(trace, event);
    sample.thread =
        idmap_intern(&trace->sampler_index, hash_pair(owner.pid, owner.tid), (uint32_t)trace->samplers.count);
    if (sample.thread == trace->samplers.count)
        vec_push(&trace->samplers, owner);
    str_to_double(event->timestamp, &sample.time);
    sample.node = v8_profile_node(&trace->listed, &frame);
    vec_push(&trace->listed.samples, sample);
}

static bool is_profile_chunk(const TraceEvent *event) {
    if (str_is(event->name, "CpuProfile"))
        return !scan_find(scan_find(event->arguments, "data"), "cpuProfile").failed;
    return str_is(event->phase, "P") && (str_is(event->name, "Profile") || str_is(event->name, "ProfileChunk"));
}

static void apply_event(Trace *trace, const TraceEvent *event) {
    char phase = event->phase.len == 1 ? event->phase.ptr[0] : '\0';
    if (phase == 'B' || phase == 'E')
        read_edge(trace, event, phase == 'E', false);
    else if (phase == 'b' || phase == 'e' || phase == 'S' || phase == 'F')
        read_edge(trace, event, phase == 'e' || phase == 'F', true);
    else if (phase == 'X')
        read_whole_call(trace, event);
    else if (phase == 'M')
        read_metadata(trace, event);
    else if (is_profile_chunk(event))
        read_profile_chunk(trace, event);
    else if (phase == 'P')
        read_sample(trace, event);
    else if (phase)
        trace->without_duration++;
    else
        trace->malformed++;
}

static void read_member(Trace *trace, Str key, TraceEvent *event) {
    JsonScan *scan = &trace->scan;
    if (str_equal(key, STR("ts")))
        event->timestamp = scan_text(scan, &trace->timestamp);
    else if (str_equal(key, STR("ph")))
        event->phase = scan_text(scan, &trace->phase);
    else if (str_equal(key, STR("pid")))
        event->pid = scan_text(scan, &trace->pid);
    else if (str_equal(key, STR("tid")))
        event->tid = scan_text(scan, &trace->tid);
    else if (str_equal(key, STR("name")))
        event->name = scan_text(scan, &trace->name);
    else if (str_equal(key, STR("dur")))
        event->duration = scan_text(scan, &trace->duration);
    else if (str_equal(key, STR("cat")))
        event->category = scan_text(scan, &trace->category);
    else if (str_equal(key, STR("id")) || str_equal(key, STR("id2")))
        event->id = scan_value(scan);
    else if (str_equal(key, STR(".file")))
        event->file = scan_text(scan, &trace->file);
    else if (str_equal(key, STR(".line")))
        event->line = scan_index(scan);
    else if (str_equal(key, STR("args")))
        event->arguments = scan_defer(scan);
    else if (str_equal(key, STR("sf")))
        event->frame = scan_defer(scan);
    else if (str_equal(key, STR("weight")))
        event->weight = scan_defer(scan);
    else
        scan_value(scan);
}

static void read_events(Trace *trace, void (*apply)(Trace *, const TraceEvent *)) {
    JsonScan *scan = &trace->scan;
    if (!scan_enter(scan, '['))
        return;
    while (scan_element(scan)) {
        TraceEvent event = {0};
        size_t members = 0;
        bool is_object = scan_enter(scan, '{');
        for (Str key; is_object && scan_member(scan, &key); members++)
            read_member(trace, key, &event);
        // Some tracers end the array with an empty object.
        if (!scan->failed && (members || !is_object))
            apply(trace, &event);
    }
}

// Chrome and systrace add the traces of other tools, each as one text.
static void skip_other_data(Trace *trace, Str key) {
    if (scan_value(&trace->scan).len > strlen("null") && trace->other_data.len < 200)
        strbuf_printf(&trace->other_data, "%s%.*s", trace->other_data.len ? ", " : "", STR_ARG(key));
}

// An outermost object holds the events or, in a file with one event on each line, is one.
static void read_outer_object(Trace *trace) {
    TraceEvent event = {0};
    scan_enter(&trace->scan, '{');
    for (Str key; scan_member(&trace->scan, &key);) {
        if (str_is(key, "traceEvents"))
            read_events(trace, apply_event);
        else if (str_is(key, "samples"))
            read_events(trace, read_sample);
        else if (str_is(key, "stackFrames"))
            v8_profile_read_frames(&trace->listed, &trace->scan);
        else if (str_ends(key, "TraceEvents") || str_ends(key, "TraceAsString") || str_is(key, "androidProcessDump"))
            skip_other_data(trace, key);
        else
            read_member(trace, key, &event);
    }
    if (event.phase.len && !trace->scan.failed)
        apply_event(trace, &event);
}

static void read_file(Trace *trace) {
    JsonScan *scan = &trace->scan;
    for (char first; (first = scan_peek(scan));) {
        if (first == '[')
            read_events(trace, apply_event);
        else if (first == '{')
            read_outer_object(trace);
        else
            break;
    }
    scan->failed |= scan->position < scan->text.len;
}

// The name from the metadata, or else the id's own spelling if that is no number.
static Str name_or_id(const Trace *trace, StrId name, uint32_t id) {
    if (name != NO_ID)
        return strpool_str(&builder_recording(trace->load->builder)->strings, name);
    return strpool_str(&trace->ids, id >= FIRST_SPELLED_ID ? id - FIRST_SPELLED_ID : 0);
}

static ThreadId make_thread(const Trace *trace, TrackOwner owner) {
    StrId name = idmap_get(&trace->thread_names, hash_pair(owner.pid, owner.tid));
    if (name == NO_ID)
        name = idmap_get(&trace->thread_names, hash_pair(NO_ID, owner.tid));
    return builder_thread(trace->load->builder, owner.pid < FIRST_SPELLED_ID ? owner.pid : NO_ID,
                          owner.tid < FIRST_SPELLED_ID ? owner.tid : NO_ID,
                          name_or_id(trace, idmap_get(&trace->process_names, owner.pid), owner.pid),
                          name_or_id(trace, name, owner.tid));
}

// Asynchronous spans overlap the threads' calls and each other, so they are an event of their own.
static void assign_tracks(Trace *trace) {
    Builder *builder = trace->load->builder;
    uint32_t flags = EVENT_HAS_TIME | EVENT_SPANS | (trace->from_samples ? 0 : EVENT_MEASURED);
    EventId calls = NO_ID, spans = NO_ID;
    if (trace->thread_tracks.count)
        calls = builder_event(builder, STR(WALL_TIME_NAME), UNIT_NANOSECONDS,
                              flags | (trace->has_duration ? EVENT_PREFERRED : 0));
    if (trace->async_tracks.count)
        spans = builder_event(builder, STR("async-time"), UNIT_NANOSECONDS, flags);
    for (size_t i = 0; i < trace->owners.count; i++) {
        trace->tracks.list.items[i].event = trace->owners.items[i].is_async ? spans : calls;
        trace->tracks.list.items[i].thread = make_thread(trace, trace->owners.items[i]);
    }
}

// Two profilers may run in one thread at once. Of profiles that overlap, the one with more samples is kept.
static int compare_profiles(const void *a, const void *b) {
    const TraceProfile *left = a, *right = b;
    uint64_t owners[] = {hash_pair(left->owner.pid, left->owner.tid), hash_pair(right->owner.pid, right->owner.tid)};
    return owners[0] != owners[1] ? COMPARE(owners[0], owners[1]) : COMPARE(left->profile.start, right->profile.start);
}

static void drop_overlapping_profiles(Trace *trace) {
    vec_sort(&trace->profiles, compare_profiles);
    TraceProfile *kept = NULL;
    for (size_t i = 0; i < trace->profiles.count; i++) {
        TraceProfile *next = &trace->profiles.items[i];
        v8_profile_order(&next->profile);
        if (!next->profile.samples.count)
            continue;
        if (kept && kept->owner.pid == next->owner.pid && kept->owner.tid == next->owner.tid &&
            next->profile.samples.items[0].time < vec_last(&kept->profile.samples).time) {
            TraceProfile *smaller = next->profile.samples.count > kept->profile.samples.count ? kept : next;
            trace->repeated_samples += smaller->profile.samples.count;
            v8_profile_free(&smaller->profile);
            next = smaller == next ? kept : next;
        }
        kept = next;
    }
}

// Returns the name of their event, or NULL if there are none.
static const char *emit_samples(Trace *trace) {
    V8Samples samples = {0};
    drop_overlapping_profiles(trace);
    for (size_t i = 0; i < trace->profiles.count; i++) {
        TraceProfile *each = &trace->profiles.items[i];
        v8_samples_add(&samples, &each->profile, make_thread(trace, each->owner));
    }
    for (size_t i = 0; i < trace->listed.samples.count; i++) {
        V8Sample *sample = &trace->listed.samples.items[i];
        sample->thread = make_thread(trace, trace->samplers.items[sample->thread]);
    }
    v8_profile_order(&trace->listed);
    v8_samples_add(&samples, &trace->listed, NO_ID);
    return v8_samples_finish(&samples, trace->load->builder, trace->has_duration ? 0 : EVENT_PREFERRED);
}

static void note_skipped(const Trace *trace, const char *failure) {
    Builder *builder = trace->load->builder;
    if (*failure)
        builder_note(builder, "The trace %s; the events before that are shown.", failure);
    if (trace->malformed)
        builder_note(builder, "Events without a valid ph, ts or dur are skipped: %zu.", trace->malformed);
    if (trace->without_duration)
        builder_note(builder, "Events that are not calls, such as instants and counters, are skipped: %zu.",
                     trace->without_duration);
    if (trace->stackless_samples)
        builder_note(builder, "Samples without a stack frame or a valid weight are skipped: %zu.",
                     trace->stackless_samples);
    if (trace->repeated_samples)
        builder_note(builder, "Samples of a second profiler in the same thread are skipped: %zu.",
                     trace->repeated_samples);
    if (trace->other_data.len)
        builder_note(builder, "The traces of other tools in this file are skipped: %s.",
                     strbuf_text(&trace->other_data));
    if (trace->summaries)
        builder_note(builder, "clang's \"Total\" events repeat the others and are skipped: %zu.", trace->summaries);
}

static bool finish(Trace *trace, Error *error) {
    if (progress_cancelled(trace->load->progress))
        return error_set_cancelled(error);
    assign_tracks(trace);
    const char *sampled = emit_samples(trace);
    if (sampled && trace->has_duration)
        builder_note(trace->load->builder, "The trace also holds CPU samples: --event %s shows them.", sampled);
    strbuf_truncate(&trace->scratch, 0);
    if (trace->scan.failed)
        scan_describe_failure(&trace->scan, &trace->scratch);
    if (!trace->owners.count && !sampled && trace->scan.failed)
        return error_set(error, "write the trace again", "the trace %s, before its first call",
                         strbuf_text(&trace->scratch));
    if (!trace->owners.count && !sampled)
        return error_set(error, "trace with B and E, X, or b and e events that have a ts", "the trace holds no calls");
    note_skipped(trace, strbuf_text(&trace->scratch));
    return tracks_emit(&trace->tracks, trace->load, trace->origin, !trace->from_samples, error);
}

static void trace_free(Trace *trace) {
    StrBuf *buffers[] = {&trace->phase,     &trace->name,     &trace->category, &trace->pid,     &trace->tid,
                         &trace->timestamp, &trace->duration, &trace->file,     &trace->scratch, &trace->other_data};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        strbuf_free(buffers[i]);
    for (size_t i = 0; i < trace->profiles.count; i++)
        v8_profile_free(&trace->profiles.items[i].profile);
    vec_free(&trace->profiles);
    idmap_free(&trace->profile_index);
    v8_profile_free(&trace->listed);
    vec_free(&trace->samplers);
    idmap_free(&trace->sampler_index);
    frames_close(&trace->spellings);
    strpool_free(&trace->names);
    vec_free(&trace->locations);
    strpool_free(&trace->ids);
    tracks_free(&trace->tracks);
    vec_free(&trace->owners);
    idmap_free(&trace->thread_tracks);
    idmap_free(&trace->async_tracks);
    idmap_free(&trace->process_names);
    idmap_free(&trace->thread_names);
}

bool trace_event_load(const Load *load, Error *error) {
    Trace trace = {.load = load, .scan = scan_open(load->input, load->progress)};
    trace.spellings.builder = trace.listed.builder = load->builder;
    progress_begin(load->progress, "Reading events", load->input->size);
    read_file(&trace);
    input_release(load->input, 0, load->input->size);
    bool ok = finish(&trace, error);
    trace_free(&trace);
    return ok;
}

static Sniff trace_event_sniff(const Input *input) {
    return json_kind(input) == JSON_TRACE_EVENTS ? SNIFF_SURE : SNIFF_NO;
}

const Format trace_event_format = {
    .name = "trace-event",
    .summary = "trace-event JSON (uftrace, clang -ftime-trace, tracing-chrome)",
    .sniff = trace_event_sniff,
    .load = trace_event_load,
};
