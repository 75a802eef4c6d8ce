#include "loaders/formats/traces/v8_profile.h"

#include "core/base/bounds.h"
#include "loaders/formats/common/json_kind.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/common/stack_sums.h"

#include <math.h>

#define NANOSECONDS_PER_MICROSECOND 1e3
#define LATEST_MICROSECOND 4e15
#define NOTABLE_IDLING 0.05

// Nodes

static uint32_t find_node(V8Profile *profile, Str id) {
    uint32_t index = strpool_add(&profile->ids, id);
    while (profile->nodes.count <= index)
        vec_push(&profile->nodes, (V8Node){.parent = NO_ID, .stack = NO_ID});
    return index;
}

uint32_t v8_profile_node(V8Profile *profile, JsonScan *scan) {
    return find_node(profile, scan_text(scan, &profile->scratch));
}

// node names its scripts by file: URLs, in which a blank is "%20".
static StrId path_of_url(V8Profile *profile, Str url) {
    if (!str_eat(&url, "file://"))
        return builder_string(profile->builder, url);
    strbuf_truncate(&profile->scratch, 0);
    while (url.len) {
        uint64_t code = 0;
        bool is_escape = url.len > 2 && url.ptr[0] == '%' && str_to_u64(str_slice(url, 1, 3), 16, &code) && code;
        strbuf_add_char(&profile->scratch, is_escape ? (char)code : url.ptr[0]);
        url = str_skip(url, is_escape ? 3 : 1);
    }
    return builder_string(profile->builder, strbuf_str(&profile->scratch));
}

// What a node says of its function.
typedef struct {
    Str name, url;
    double line; // From 1, or 0.
} V8Function;

static bool read_function_member(V8Profile *profile, Str key, JsonScan *scan, V8Function *function) {
    if (str_is(key, "functionName") || str_is(key, "name"))
        function->name = marks_keep_text(scan_defer(scan), profile->builder);
    else if (str_is(key, "url"))
        function->url = marks_keep_text(scan_defer(scan), profile->builder);
    else if (str_is(key, "lineNumber"))
        scan_number(scan, &function->line);
    else
        return false;
    return true;
}

static void read_call_frame(V8Profile *profile, JsonScan *scan, V8Function *function) {
    function->line = -1;
    bool is_object = scan_enter(scan, '{');
    for (Str key; is_object && scan_member(scan, &key);)
        if (!read_function_member(profile, key, scan, function))
            scan_value(scan);
    function->line++;
}

// The script is the module, which keeps the functions of two scripts apart. Nameless ones are told apart by their line.
static void define_node(V8Profile *profile, uint32_t index, V8Function function) {
    Builder *builder = profile->builder;
    Location location = {.module = NO_ID, .file = path_of_url(profile, function.url)};
    if (location.file)
        location.module = builder_module(builder, &(Module){.kind = MODULE_LABEL, .path = location.file});
    strbuf_truncate(&profile->scratch, 0);
    strbuf_add(&profile->scratch, function.name.len ? function.name : STR("(anonymous)"));
    if (!function.name.len && location.file) {
        Str script = str_basename(strpool_str(&builder_recording(builder)->strings, location.file));
        strbuf_printf(&profile->scratch, " %.*s:%.0f", STR_ARG(script), MAX(function.line, 1));
    }
    marks_name_foreign(builder, &location, strbuf_str(&profile->scratch));
    V8Node *node = &profile->nodes.items[index];
    node->location = location;
    node->is_defined = true;
    node->is_root = str_is(function.name, "(root)") || str_is(function.name, "[root]");
    node->is_idle = str_is(function.name, "(idle)");
}

static void read_lines(V8Profile *profile, JsonScan *scan, V8Node *node) {
    node->next_line = (uint32_t)profile->lines.count;
    for (bool is_array = scan_enter(scan, '['); is_array && scan_element(scan);) {
        JsonScan entry = scan_defer(scan), line = scan_find(entry, "line");
        uint32_t number = scan_index(&line);
        vec_push(&profile->lines, (V8Line){number == NO_ID ? 0 : number, scan_find_number(entry, "ticks")});
    }
    node->line_end = (uint32_t)profile->lines.count;
}

// A node whose members are being read. Its id may come last, so it is kept apart until then.
typedef struct {
    V8Node node;
    V8Function function;
    uint32_t index;     // NO_ID until its id is known.
    size_t first_child; // In the list of children that wait for their parent.
    bool in_children;
} OpenNode;

typedef struct {
    VEC(OpenNode) open;
    IdVec children;
} NodeNest;

static void open_node(NodeNest *nest, JsonScan *scan, uint32_t index) {
    if (scan_enter(scan, '{'))
        vec_push(&nest->open, (OpenNode){.node.parent = NO_ID, .index = index, .first_child = nest->children.count});
    scan->failed |= nest->open.count > LIMIT_STACK_DEPTH + 1;
}

static void close_node(V8Profile *profile, NodeNest *nest) {
    OpenNode open = vec_pop(&nest->open);
    if (open.index == NO_ID) {
        strbuf_truncate(&profile->scratch, 0);
        strbuf_printf(&profile->scratch, "\n%zu", profile->nodes.count);
        open.index = find_node(profile, strbuf_str(&profile->scratch));
    }
    V8Node *node = &profile->nodes.items[open.index];
    open.node.parent = open.node.parent != NO_ID ? open.node.parent : node->parent;
    open.node.stack = NO_ID;
    *node = open.node;
    define_node(profile, open.index, open.function);
    while (nest->children.count > open.first_child)
        profile->nodes.items[vec_pop(&nest->children)].parent = open.index;
    if (nest->open.count)
        vec_push(&nest->children, open.index);
}

static void read_node_member(V8Profile *profile, Str key, JsonScan *scan, OpenNode *open) {
    if (str_is(key, "id"))
        open->index = v8_profile_node(profile, scan);
    else if (str_is(key, "parent") && scan_peek(scan) != 'n')
        open->node.parent = v8_profile_node(profile, scan);
    else if (str_is(key, "children"))
        open->in_children = scan_enter(scan, '[');
    else if (str_is(key, "callFrame"))
        read_call_frame(profile, scan, &open->function);
    else if (str_is(key, "positionTicks"))
        read_lines(profile, scan, &open->node);
    else if (str_is(key, "hitCount"))
        scan_number(scan, &open->node.hits);
    else if (str_is(key, "selfSize"))
        scan_number(scan, &open->node.bytes);
    else if (!read_function_member(profile, key, scan, &open->function))
        scan_value(scan);
}

// Children are ids or, in heap profiles and old CPU profiles, whole nodes.
static void read_node(V8Profile *profile, JsonScan *scan, uint32_t index) {
    NodeNest nest = {0};
    open_node(&nest, scan, index);
    while (nest.open.count && !scan->failed) {
        OpenNode *open = &vec_last(&nest.open);
        Str key;
        if (open->in_children && !scan_element(scan))
            open->in_children = false;
        else if (open->in_children && scan_peek(scan) == '{')
            open_node(&nest, scan, NO_ID);
        else if (open->in_children)
            vec_push(&nest.children, v8_profile_node(profile, scan));
        else if (scan_member(scan, &key))
            read_node_member(profile, key, scan, open);
        else if (!scan->failed)
            close_node(profile, &nest);
    }
    vec_free(&nest.open);
    vec_free(&nest.children);
}

void v8_profile_read_frames(V8Profile *profile, JsonScan *scan) {
    bool is_object = scan_enter(scan, '{');
    for (Str id; is_object && scan_member(scan, &id);)
        read_node(profile, scan, find_node(profile, id));
}

// The profile

static void read_array_element(V8Profile *profile, Str key, JsonScan *scan) {
    double number = 0;
    if (str_is(key, "nodes")) {
        read_node(profile, scan, NO_ID);
    } else if (scan_peek(scan) == '{') {
        scan_value(scan); // A heap profile's samples repeat the sizes of its nodes.
    } else if (str_is(key, "samples")) {
        uint32_t node = v8_profile_node(profile, scan);
        if (!scan->failed)
            vec_push(&profile->samples, (V8Sample){.node = node, .thread = NO_ID});
    } else if (str_is(key, "lines")) {
        vec_push(&profile->sample_lines, scan_index(scan));
    } else {
        scan_number(scan, &number);
        if (str_is(key, "timeDeltas") && !scan->failed)
            vec_push(&profile->deltas, number);
        else if (!scan->failed)
            vec_push(&profile->times, number);
    }
}

static bool is_array_key(Str key) {
    return str_is(key, "nodes") || str_is(key, "samples") || str_is(key, "timeDeltas") || str_is(key, "timestamps") ||
           str_is(key, "lines");
}

// The members of a wrapper, such as a chunk's "cpuProfile", count as the profile's own.
void v8_profile_read(V8Profile *profile, JsonScan *scan) {
    bool has_head = false;
    for (size_t depth = scan_enter(scan, '{'); depth && !scan->failed;) {
        Str key;
        if (!scan_member(scan, &key)) {
            depth--;
        } else if (str_is(key, "cpuProfile") || str_is(key, "profile")) {
            depth += scan_enter(scan, '{');
        } else if (str_is(key, "head")) {
            has_head = true;
            read_node(profile, scan, NO_ID);
        } else if (str_is(key, "startTime") || str_is(key, "endTime")) {
            scan_number(scan, str_is(key, "startTime") ? &profile->start : &profile->end);
        } else if (!is_array_key(key)) {
            scan_value(scan);
        } else {
            for (bool is_array = scan_enter(scan, '['); is_array && scan_element(scan);)
                read_array_element(profile, key, scan);
        }
    }
    // The old form has these two in seconds.
    profile->start *= has_head ? 1e6 : 1;
    profile->end *= has_head ? 1e6 : 1;
}

static int compare_samples(const void *a, const void *b) {
    const V8Sample *left = a, *right = b;
    return left->time != right->time ? COMPARE(left->time, right->time) : COMPARE(left->node, right->node);
}

// Samples without times are spread evenly from the start to the end. A delta may be negative.
void v8_profile_order(V8Profile *profile) {
    size_t count = profile->samples.count, known = MAX(profile->deltas.count, profile->times.count);
    double now = profile->start, step = count ? MAX(profile->end - profile->start, 0) / (double)count : 0;
    for (size_t i = 0; i < count; i++) {
        V8Sample *sample = &profile->samples.items[i];
        if (i < profile->times.count)
            now = profile->times.items[i];
        else if (i < profile->deltas.count)
            now += profile->deltas.items[i];
        else if (i)
            now += known ? (now - profile->samples.items[0].time) / (double)MAX(i - 1, 1) : step;
        if (sample->weight == 0)
            sample->time = now;
        sample->time = sample->time > 0 ? MIN(sample->time, LATEST_MICROSECOND) : 0;
        bool has_line = profile->sample_lines.count == count && profile->sample_lines.items[i] != NO_ID;
        sample->line = has_line ? profile->sample_lines.items[i] : 0;
    }
    vec_sort(&profile->samples, compare_samples);
}

void v8_profile_free(V8Profile *profile) {
    strpool_free(&profile->ids);
    vec_free(&profile->nodes);
    vec_free(&profile->lines);
    vec_free(&profile->samples);
    vec_free(&profile->deltas);
    vec_free(&profile->times);
    vec_free(&profile->sample_lines);
    strbuf_free(&profile->scratch);
}

// Samples

static StackId add_frame(V8Profile *profile, StackId callers, const V8Node *node, uint32_t line) {
    Location location =
        node->is_defined ? node->location : (Location){.module = NO_ID, .cause = CAUSE_UNNAMED_IN_INPUT};
    location.line = location.file ? line : 0;
    return builder_stack(profile->builder, callers, builder_location(profile->builder, &location));
}

// The stack of the node's callers. A circle of parents is cut where it closes.
static StackId find_callers(V8Profile *profile, uint32_t index, IdVec *chain) {
    V8Node *nodes = profile->nodes.items;
    uint32_t above = nodes[index].parent;
    for (; above != NO_ID && !nodes[above].is_root && nodes[above].stack == NO_ID; above = nodes[above].parent) {
        if (chain->count == profile->nodes.count)
            break;
        vec_push(chain, above);
    }
    StackId stack = above == NO_ID ? NO_ID : nodes[above].stack;
    while (chain->count) {
        V8Node *node = &nodes[vec_pop(chain)];
        stack = node->stack = add_frame(profile, stack, node, 0);
    }
    return stack;
}

// A node says how many of its samples fell on each line, but not which, so they are handed out in turn.
static uint32_t take_line(V8Profile *profile, V8Node *node) {
    while (node->next_line < node->line_end && profile->lines.items[node->next_line].ticks < 1)
        node->next_line++;
    if (node->next_line == node->line_end)
        return 0;
    profile->lines.items[node->next_line].ticks--;
    return profile->lines.items[node->next_line].line;
}

// As in Chrome's tools, a sample lasts until the next. The last one lasts as long as they do on average.
static double sample_duration(const V8Profile *profile, size_t index) {
    const V8Sample *samples = profile->samples.items;
    if (index + 1 < profile->samples.count)
        return samples[index + 1].time - samples[index].time;
    return index ? (samples[index].time - samples[0].time) / (double)index
                 : MIN(MAX(profile->end - profile->start, 0), LATEST_MICROSECOND);
}

static void add_listed_samples(V8Samples *samples, V8Profile *profile, ThreadId thread, IdVec *chain) {
    bool has_durations =
        vec_last(&profile->samples).time > profile->samples.items[0].time || profile->end > profile->start;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const V8Sample *from = &profile->samples.items[i];
        V8Node *node = &profile->nodes.items[from->node];
        if (!node->is_defined)
            samples->undefined++;
        uint32_t line = from->line ? from->line : take_line(profile, node);
        Sample sample = {.stack = add_frame(profile, find_callers(profile, from->node, chain), node, line),
                         .thread = from->thread != NO_ID ? from->thread : thread,
                         .weight = from->weight != 0 ? from->weight : 1,
                         .time = (uint64_t)(from->time * NANOSECONDS_PER_MICROSECOND)};
        if (from->weight != 0 || !has_durations) {
            vec_push(&samples->counted, sample);
            continue;
        }
        sample.weight = round(sample_duration(profile, i) * NANOSECONDS_PER_MICROSECOND);
        vec_push(&samples->timed, sample);
        if (!node->is_idle)
            vec_push(&samples->busy, sample);
    }
}

// Without a list of samples, each node has its own count or, in a heap profile, its bytes.
static void add_node_sums(V8Samples *samples, V8Profile *profile, ThreadId thread, IdVec *chain) {
    for (uint32_t i = 0; i < profile->nodes.count; i++) {
        const V8Node *node = &profile->nodes.items[i];
        if (node->hits <= 0 && node->bytes <= 0)
            continue;
        Sample sample = {.stack = add_frame(profile, find_callers(profile, i, chain), node, 0), .thread = thread};
        sample.weight = node->bytes > 0 ? node->bytes : node->hits;
        sample.merged = tally_round(node->hits);
        if (node->bytes > 0)
            vec_push(&samples->allocated, sample);
        else
            vec_push(&samples->counted, sample);
    }
}

void v8_samples_add(V8Samples *samples, V8Profile *profile, ThreadId thread) {
    IdVec chain = {0};
    (profile->samples.count ? add_listed_samples : add_node_sums)(samples, profile, thread, &chain);
    vec_free(&chain);
    v8_profile_free(profile);
}

static double sum_weights(const V8SampleList *list) {
    double sum = 0;
    for (size_t i = 0; i < list->count; i++)
        sum += list->items[i].weight;
    return sum;
}

static const char *add_event(V8SampleList *list, Builder *builder, const char *name, Unit unit, uint32_t flags) {
    size_t count = list->count;
    if (count && vec_last(list).time)
        flags |= EVENT_HAS_TIME;
    EventId event = count ? builder_event(builder, str_from(name), unit, flags) : NO_ID;
    for (size_t i = 0; i < count; i++)
        builder_sample(builder, event, &list->items[i]);
    vec_free(list);
    return count ? name : NULL;
}

const char *v8_samples_finish(V8Samples *samples, Builder *builder, uint32_t flags) {
    double whole = sum_weights(&samples->timed), idle = whole - sum_weights(&samples->busy);
    const char *first = add_event(&samples->timed, builder, "sampled-time", UNIT_NANOSECONDS, flags);
    if (idle > NOTABLE_IDLING * whole && add_event(&samples->busy, builder, "cpu-time", UNIT_NANOSECONDS, 0))
        builder_note(builder, "JavaScript was idle for %.0f%% of the sampled time. --event cpu-time leaves that out.",
                     100 * idle / whole);
    vec_free(&samples->busy);
    const char *counted = add_event(&samples->counted, builder, "samples", UNIT_SAMPLES, first ? 0 : flags);
    const char *allocated = add_event(&samples->allocated, builder, "live-bytes", UNIT_BYTES, 0);
    if (samples->undefined)
        builder_note(builder, "Samples whose function the file does not define have no name: %zu.", samples->undefined);
    if (first)
        return first;
    return counted ? counted : allocated;
}

// A file of its own

static bool cpuprofile_load(const Load *load, Error *error) {
    JsonScan scan = scan_open(load->input, load->progress);
    progress_begin(load->progress, "Reading samples", load->input->size);
    V8Profile profile = {.builder = load->builder};
    V8Samples samples = {0};
    v8_profile_read(&profile, &scan);
    scan.failed |= scan_peek(&scan) != 0;
    // The nodes' own counts are better than a part of the samples, or samples without their times.
    size_t hits = 0;
    for (size_t i = 0; i < profile.nodes.count; i++)
        if (profile.nodes.items[i].hits > 0)
            hits++;
    if (scan.failed && hits && MAX(profile.deltas.count, profile.times.count) < profile.samples.count)
        profile.samples.count = 0;
    v8_profile_order(&profile);
    v8_samples_add(&samples, &profile, NO_ID);
    bool has_samples = v8_samples_finish(&samples, load->builder, EVENT_PREFERRED);
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    if (!scan.failed)
        return has_samples || error_set(error, "profile for longer", "the profile has no samples");
    StrBuf fault = {0};
    scan_describe_failure(&scan, &fault);
    builder_note(load->builder, "The file %s; what follows is missing.", strbuf_text(&fault));
    error_set(error, "copy or save it again", "the file %s, before its first sample", strbuf_text(&fault));
    strbuf_free(&fault);
    return has_samples;
}

static Sniff cpuprofile_sniff(const Input *input) {
    return json_kind(input) == JSON_V8_PROFILE ? SNIFF_SURE : SNIFF_NO;
}

const Format cpuprofile_format = {.name = "cpuprofile",
                                  .summary = "node's or Chrome's .cpuprofile or .heapprofile",
                                  .sniff = cpuprofile_sniff,
                                  .load = cpuprofile_load};
