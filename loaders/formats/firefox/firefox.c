// The Firefox Profiler's JSON: the processed format, which samply writes, and the Gecko format of Firefox itself.
#include "loaders/formats/common/json_kind.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/firefox/firefox_samples.h"
#include "loaders/input/unit_words.h"

#define NEWEST_KNOWN_VERSION 75
// Firefox nests processes one deep. Each level costs a pass over those below it.
#define DEEPEST_PROCESS 8

typedef struct {
    const Load *load;
    FirefoxSamples samples;
    double origin; // When the first process started, in milliseconds.
} Reader;

// What the threads of one process have in common.
typedef struct {
    FirefoxProcess heading;
    FirefoxObject shared;
    Libraries libraries;
    FirefoxStacks *stacks; // NULL if each thread has its own.
} Process;

static Sniff firefox_sniff(const Input *input) {
    return json_kind(input) == JSON_FIREFOX ? SNIFF_SURE : SNIFF_NO;
}

static bool check_scan(const Load *load, const JsonScan *scan, Error *error) {
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    if (!scan->failed)
        return true;
    StrBuf fault = {0};
    scan_describe_failure(scan, &fault);
    error_set(error, "copy the file again, or save the profile again", "the file %s", strbuf_text(&fault));
    strbuf_free(&fault);
    return false;
}

static void describe(Builder *builder, JsonScan meta) {
    Str product = marks_read_text(meta, "product", builder), system = marks_read_text(meta, "oscpu", builder);
    double interval = scan_find_number(meta, "interval");
    double version = scan_find_number(meta, "preprocessedProfileVersion");
    if (product.len)
        builder_fact(builder, "Program", "%.*s", STR_ARG(product));
    if (system.len)
        builder_fact(builder, "System", "%.*s", STR_ARG(system));
    if (interval > 0)
        builder_fact(builder, "Interval", "%g ms", interval);
    if (version > NEWEST_KNOWN_VERSION)
        builder_note(builder, "The profile has version %g of its format. It was read as version %d, the newest known.",
                     version, NEWEST_KNOWN_VERSION);
    if (str_starts(system, "Windows"))
        builder_source(builder)->platform = PLATFORM_WINDOWS;
    else if (str_starts(system, "Linux"))
        builder_source(builder)->platform = PLATFORM_LINUX;
}

static FirefoxProcess read_heading(const Reader *reader, JsonScan meta) {
    Builder *builder = reader->load->builder;
    ScaledUnit used = unit_words_parse(marks_read_text(scan_find(meta, "sampleUnits"), "threadCPUDelta", builder));
    return (FirefoxProcess){.product = marks_read_text(meta, "product", builder),
                            .start_time = scan_find_number(meta, "startTime") - reader->origin,
                            .processor_scale = used.unit == UNIT_NANOSECONDS ? used.scale : 0};
}

// Early processed profiles list the libraries for each thread.
static bool add_thread(Reader *reader, Process *process, const FirefoxObject *thread, Error *error) {
    if (process->stacks)
        return firefox_samples_add(&reader->samples, &process->heading, thread, process->stacks, error);
    Libraries own = libraries_read(reader->load, thread->members[MEMBER_LIBRARIES]);
    FirefoxStacks *stacks = firefox_stacks_new(thread, &process->shared, own.list.count ? &own : &process->libraries);
    bool ok = firefox_samples_add(&reader->samples, &process->heading, thread, stacks, error);
    firefox_stacks_free(stacks);
    libraries_free(&own);
    return ok;
}

static bool add_threads(Reader *reader, Process *process, JsonScan threads, Error *error) {
    if (!scan_enter(&threads, '['))
        return true;
    bool ok = true;
    while (ok && scan_element(&threads)) {
        FirefoxObject thread = firefox_object_read(&threads);
        ok = threads.failed || add_thread(reader, process, &thread, error);
        firefox_object_free(&thread);
    }
    return ok && check_scan(reader->load, &threads, error);
}

static bool shares_stacks(const FirefoxObject *shared) {
    return shared->columns[STACK_FRAME].items || shared->columns[FRAME_FUNCTION].items ||
           shared->columns[FRAME_TEXT].items;
}

static bool add_process(Reader *reader, const FirefoxObject *object, Error *error) {
    JsonScan shared = object->members[MEMBER_SHARED];
    Process process = {.heading = read_heading(reader, object->members[MEMBER_META]),
                       .shared = firefox_object_read(&shared),
                       .libraries = libraries_read(reader->load, object->members[MEMBER_LIBRARIES])};
    if (shares_stacks(&process.shared))
        process.stacks = firefox_stacks_new(&process.shared, &process.shared, &process.libraries);
    bool ok = (!firefox_object_has(object, MEMBER_SHARED) || check_scan(reader->load, &shared, error)) &&
              add_threads(reader, &process, object->members[MEMBER_THREADS], error);
    firefox_stacks_free(process.stacks);
    libraries_free(&process.libraries);
    firefox_object_free(&process.shared);
    return ok;
}

// In a Gecko profile, each child process is a whole profile within its parent's, with a clock of its own.
static bool add_family(Reader *reader, const FirefoxObject *parent, unsigned depth, Error *error) {
    if (depth > DEEPEST_PROCESS)
        return error_set(error, "save the profile again", "processes nest more than %u deep", DEEPEST_PROCESS);
    JsonScan children = parent->members[MEMBER_PROCESSES];
    bool ok = add_process(reader, parent, error);
    if (!scan_enter(&children, '['))
        return ok;
    while (ok && scan_element(&children)) {
        FirefoxObject child = firefox_object_read(&children);
        ok = children.failed || add_family(reader, &child, depth + 1, error);
        firefox_object_free(&child);
    }
    return ok && check_scan(reader->load, &children, error);
}

static bool add_profile(const Load *load, const FirefoxObject *profile, Error *error) {
    JsonScan threads = profile->members[MEMBER_THREADS], meta = profile->members[MEMBER_META];
    if (scan_peek(&threads) != '[')
        return error_set(error, "name its format with --format", "this JSON is no Firefox profile: it has no threads");
    describe(load->builder, meta);
    progress_begin(load->progress, "Reading samples", load->input->size);
    Reader reader = {.load = load, .samples.load = load, .origin = scan_find_number(meta, "startTime")};
    bool ok = add_family(&reader, profile, 0, error) && firefox_samples_finish(&reader.samples, error);
    firefox_samples_free(&reader.samples);
    return ok;
}

static bool firefox_load(const Load *load, Error *error) {
    JsonScan scan = scan_open(load->input, load->progress);
    progress_begin(load->progress, "Reading JSON", load->input->size);
    FirefoxObject profile = firefox_object_read(&scan);
    scan.failed |= scan_peek(&scan) != 0;
    // Firefox's old developer tools wrapped the profile in a record of their own.
    if (!scan.failed && firefox_object_has(&profile, MEMBER_PROFILE)) {
        scan = profile.members[MEMBER_PROFILE];
        firefox_object_free(&profile);
        profile = firefox_object_read(&scan);
    }
    bool ok = check_scan(load, &scan, error) && add_profile(load, &profile, error);
    firefox_object_free(&profile);
    return ok;
}

const Format firefox_format = {
    .name = "firefox",
    .summary = "samply's or the Firefox Profiler's JSON",
    .sniff = firefox_sniff,
    .load = firefox_load,
};
