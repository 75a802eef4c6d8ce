// The Firefox Profiler's JSON: the processed format, which samply writes, and the Gecko format of Firefox itself.
#include "loaders/interchange/firefox_samples.h"
#include "loaders/interchange/firefox_table.h"

#define NEWEST_KNOWN_VERSION 75
#define RELEASE_STEP (8u << 20)

typedef struct {
    const Load *load;
    size_t position, released;
} Feed;

typedef VEC(const json_t *) Processes;

static Sniff firefox_sniff(const Input *input) {
    Str head = str_trim(input_head(input));
    if (!str_starts(head, "{"))
        return SNIFF_NO;
    if (str_contains(head, "\"preprocessedProfileVersion\""))
        return SNIFF_SURE;
    bool has_tables = str_contains(head, "\"stackTable\"") || str_contains(head, "\"frameTable\"");
    bool has_heading = str_contains(head, "\"breakpadId\"") || str_contains(head, "\"markerSchema\"");
    return has_tables || has_heading ? SNIFF_LIKELY : SNIFF_NO;
}

static size_t feed_parser(void *buffer, size_t capacity, void *context) {
    Feed *feed = context;
    const Input *input = feed->load->input;
    if (!progress_set(feed->load->progress, feed->position))
        return (size_t)-1;
    size_t size = MIN(capacity, input->size - feed->position);
    if (size)
        memcpy(buffer, input->bytes + feed->position, size);
    feed->position += size;
    if (feed->position - feed->released >= RELEASE_STEP) {
        input_release(input, feed->released, feed->position);
        feed->released = feed->position;
    }
    return size;
}

static json_t *parse(const Load *load, Error *error) {
    Feed feed = {.load = load};
    json_error_t problem;
    progress_begin(load->progress, "Reading JSON", load->input->size);
    json_t *document = json_load_callback(feed_parser, &feed, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (!document && progress_cancelled(load->progress))
        error_set_cancelled(error);
    else if (!document)
        error_set_offset(error, (unsigned)problem.position, "copy the file again, or save the profile again",
                         "the JSON is damaged or cut short: %s", problem.text);
    return document;
}

static void describe(Builder *builder, const json_t *meta) {
    Str product = firefox_text(json_object_get(meta, "product")), system = firefox_text(json_object_get(meta, "oscpu"));
    double interval = json_number_value(json_object_get(meta, "interval"));
    double version = json_number_value(json_object_get(meta, "preprocessedProfileVersion"));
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

// Early processed profiles list the libraries for each thread.
static bool add_thread(FirefoxSamples *samples, const json_t *process, const json_t *thread, Libraries *libraries,
                       Error *error) {
    Libraries own = {.load = samples->load, .list = json_object_get(thread, "libs")};
    FirefoxStacks *stacks = firefox_stacks_new(thread, json_object_get(process, "shared"), own.list ? &own : libraries);
    bool ok = firefox_samples_add(samples, thread, json_object_get(process, "meta"), stacks, error);
    firefox_stacks_free(stacks);
    libraries_free(&own);
    return ok;
}

static bool add_process(FirefoxSamples *samples, const json_t *process, Error *error) {
    const json_t *threads = json_object_get(process, "threads"), *shared = json_object_get(process, "shared");
    Libraries libraries = {.load = samples->load, .list = json_object_get(process, "libs")};
    bool shares_stacks = json_object_get(shared, "stackTable") || json_object_get(shared, "frameTable");
    FirefoxStacks *stacks = shares_stacks ? firefox_stacks_new(shared, NULL, &libraries) : NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        ok = stacks ? firefox_samples_add(samples, thread, json_object_get(process, "meta"), stacks, error)
                    : add_thread(samples, process, thread, &libraries, error);
    }
    firefox_stacks_free(stacks);
    libraries_free(&libraries);
    return ok;
}

static double start_time(const json_t *process) {
    return json_number_value(json_object_get(json_object_get(process, "meta"), "startTime"));
}

// In a Gecko profile, each child process is a whole profile within its parent's, with a clock of its own.
static bool add_processes(const Load *load, const json_t *profile, Error *error) {
    FirefoxSamples samples = {.load = load};
    Processes processes = {0};
    vec_push(&processes, profile);
    bool ok = true;
    for (size_t i = 0; ok && i < processes.count; i++) {
        const json_t *process = processes.items[i], *children = json_object_get(process, "processes");
        for (size_t child = 0; child < json_array_size(children); child++)
            vec_push(&processes, json_array_get(children, child));
        samples.start_time = start_time(process) - start_time(profile);
        ok = add_process(&samples, process, error);
    }
    ok = ok && firefox_samples_finish(&samples, error);
    firefox_samples_free(&samples);
    vec_free(&processes);
    return ok;
}

static bool add_profile(const Load *load, const json_t *document, Error *error) {
    // Firefox's old developer tools wrapped the profile in a record of their own.
    const json_t *wrapped = json_object_get(document, "profile"), *profile = wrapped ? wrapped : document;
    if (!json_is_array(json_object_get(profile, "threads")))
        return error_set(error, "name its format with --format", "this JSON is no Firefox profile: it has no threads");
    describe(load->builder, json_object_get(profile, "meta"));
    progress_begin(load->progress, "Reading samples", 0);
    return add_processes(load, profile, error);
}

static bool firefox_load(const Load *load, Error *error) {
    json_t *document = parse(load, error);
    bool ok = document && add_profile(load, document, error);
    json_decref(document);
    return ok;
}

const Format firefox_format = {
    .name = "firefox",
    .summary = "samply's or the Firefox Profiler's JSON",
    .sniff = firefox_sniff,
    .load = firefox_load,
};
