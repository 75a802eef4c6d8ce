// The text of `xperf -a dumper`. A stack belongs to the sample with its time and thread, wherever in the file the two
// are, so one pass collects the samples and a second their stacks.
#include "core/base/bounds.h"
#include "loaders/formats/common/roots.h"
#include "loaders/formats/tables/xperf_images.h"
#include "loaders/formats/tables/xperf_rows.h"

// Frames come innermost first, so stacks grow outwards as chains, which samples share.
typedef struct {
    uint32_t inner; // NO_ID at the innermost frame.
    LocationId location;
    StackId stack; // The whole chain as a stack, or NO_ID until one is needed.
} Link;

typedef struct {
    uint64_t time, address, count;
    uint32_t pid, tid;
    ThreadId thread;
    StrId frame;
    uint32_t chain;       // Its outermost link, or NO_ID.
    uint32_t next_number; // Of the frame that would continue the stack being read; 0 if none is.
    uint32_t depth;
    bool ends_in_kernel, starts_at_sample;
} Pending;

typedef struct {
    Frames frames;
    XperfImages images;
    Cells cells;
    VEC(Pending) samples;
    HashIndex sample_index;
    StrPool sampled_frames;
    VEC(Link) links;
    IdMap link_index;
    const Pending *last_sample; // Of the last row of frames, or NULL.
    uint64_t last_number;
    size_t other_frames;
} Reader;

static Sniff xperf_sniff(const Input *input) {
    bool has_header;
    if (!xperf_rows_recognise(input, &has_header))
        return SNIFF_NO;
    return has_header ? SNIFF_SURE : SNIFF_LIKELY;
}

static Pending *find_sample(const Reader *reader, uint64_t time, uint32_t tid) {
    HashProbe probe = hashindex_probe(&reader->sample_index, hash_mix(time, tid));
    for (uint32_t id; hashindex_next(&reader->sample_index, &probe, &id);)
        if (reader->samples.items[id].time == time && reader->samples.items[id].tid == tid)
            return &reader->samples.items[id];
    return NULL;
}

static void add_sample(Reader *reader, const XperfEvent *event) {
    Owner owner = OWNER_UNKNOWN;
    roots_read_process(event->process, &owner);
    owner.tid = event->tid;
    // The idle threads of all cores have the id 0, so a time and a thread can repeat. The first takes the stack.
    if (!find_sample(reader, event->time, event->tid))
        hashindex_add(&reader->sample_index, hash_mix(event->time, event->tid), (uint32_t)reader->samples.count);
    vec_push(&reader->samples, (Pending){.time = event->time,
                                         .address = event->address,
                                         .count = MAX(event->number, 1),
                                         .pid = owner.pid,
                                         .tid = event->tid,
                                         .thread = roots_thread(reader->frames.builder, &owner),
                                         .frame = strpool_add(&reader->sampled_frames, event->frame),
                                         .chain = NO_ID});
}

// "OS Version: 10.0.19043, Trace Size: 20736KB, Events Lost: 0, ...".
static void read_summary(Reader *reader) {
    Builder *builder = reader->frames.builder;
    for (size_t i = 0; i < reader->cells.cells.count; i++) {
        Str field = cells_text(&reader->cells, i);
        if (str_eat(&field, "OS Version: "))
            builder_source(builder)->kernel_release = builder_string(builder, field);
        else if (str_eat(&field, "Events Lost: "))
            str_to_u64(field, 10, &builder_source(builder)->lost_records);
    }
}

static void collect_samples(Reader *reader, Lines *lines) {
    XperfEvent event;
    for (Str line; lines_next(lines, &line);) {
        XperfRow type = xperf_rows_split(&reader->cells, line);
        if (type == XPERF_SAMPLE && xperf_rows_sample(&reader->cells, &event))
            add_sample(reader, &event);
        else if (type == XPERF_SAMPLE || (type == XPERF_STACK && !xperf_rows_frame(&reader->cells, &event)))
            lines_skip(lines, "the %s row is malformed", type == XPERF_SAMPLE ? "SampledProfile" : "Stack");
        else if (type == XPERF_IMAGE_LOAD || type == XPERF_IMAGE_LIST)
            xperf_images_add(&reader->images, &reader->cells, false);
        else if (type == XPERF_SUMMARY)
            read_summary(reader);
    }
}

// On a 32-bit system the kernel has the upper half of the addresses.
static bool in_kernel(uint64_t address, uint64_t sampled) {
    return address >> 63 || (sampled <= UINT32_MAX && address <= UINT32_MAX && address >> 31);
}

// A sample's stack may come in a kernel part and a user part. Another event may have a stack with the same time and
// thread; the sample's own starts at the sampled address.
static bool begin_stack(Pending *sample, const XperfEvent *event) {
    if (sample->chain != NO_ID && event->address == sample->address && !sample->starts_at_sample) {
        sample->chain = NO_ID;
        sample->depth = 0;
    }
    if (sample->chain != NO_ID)
        return sample->ends_in_kernel && !in_kernel(event->address, sample->address);
    sample->starts_at_sample = event->address == sample->address;
    return true;
}

// For a frame without an address: one that says as much as its name does.
static uint64_t stand_in_address(const Reader *reader, const Pending *sample, Str frame) {
    if (str_equal(frame, strpool_str(&reader->sampled_frames, sample->frame)))
        return sample->address;
    return spelling_is_windows_kernel_file(str_cut(&frame, '!')) ? UINT64_MAX : 0;
}

static void add_frame(Reader *reader, Pending *sample, const XperfEvent *event) {
    if (event->number == 1)
        sample->next_number = begin_stack(sample, event);
    if (!sample->next_number || event->number < sample->next_number || sample->depth > LIMIT_STACK_DEPTH) {
        reader->other_frames++;
        return;
    }
    LocationId location =
        xperf_images_locate(&reader->images, &reader->frames, sample->pid, event->frame, event->number > 1);
    uint32_t link =
        idmap_intern(&reader->link_index, hash_pair(sample->chain, location), (uint32_t)reader->links.count);
    if (link == reader->links.count)
        vec_push(&reader->links, (Link){sample->chain, location, NO_ID});
    sample->chain = link;
    sample->next_number++;
    sample->depth++;
    sample->ends_in_kernel = in_kernel(event->address, sample->address);
}

// A row without a number goes on from the row before it, if that is of the same stack.
static void add_frames(Reader *reader, XperfEvent *row, bool follows_stack_row) {
    Pending *sample = find_sample(reader, row->time, row->tid);
    uint64_t number = row->number;
    if (!number)
        number = follows_stack_row && sample == reader->last_sample ? reader->last_number + 1 : 1;
    do {
        XperfEvent frame = *row;
        reader->last_number = frame.number = number++;
        if (sample && !frame.has_address)
            frame.address = stand_in_address(reader, sample, frame.frame);
        if (sample)
            add_frame(reader, sample, &frame);
        if (!sample)
            reader->other_frames++;
    } while (xperf_rows_next_frame(&reader->cells, row));
    reader->last_sample = sample;
}

static bool collect_stacks(Reader *reader, const Load *load, Error *error) {
    Lines lines = lines_open(load->input, load->progress);
    XperfEvent event;
    XperfRow before = XPERF_OTHER;
    for (Str line; lines_next(&lines, &line);) {
        XperfRow type = xperf_rows_split(&reader->cells, line);
        if (type == XPERF_STACK && xperf_rows_frame(&reader->cells, &event))
            add_frames(reader, &event, before == XPERF_STACK);
        else if (type == XPERF_IMAGE_LOAD)
            xperf_images_add(&reader->images, &reader->cells, true);
        before = str_trim(line).len ? type : before;
    }
    if (reader->other_frames)
        builder_note(load->builder,
                     "Frames of stacks that belong to no CPU sample, as of context switches, are skipped: %zu.",
                     reader->other_frames);
    return lines_close(&lines, NULL, error);
}

static StackId sample_stack(Reader *reader, const Pending *sample) {
    Builder *builder = reader->frames.builder;
    if (sample->chain == NO_ID) {
        Str frame = strpool_str(&reader->sampled_frames, sample->frame);
        LocationId location = xperf_images_locate(&reader->images, &reader->frames, sample->pid, frame, false);
        return builder_stack(builder, builder_broken_root(builder, CAUSE_NO_CALL_GRAPH, NO_ID), location);
    }
    Link *outermost = &reader->links.items[sample->chain];
    if (outermost->stack == NO_ID)
        for (uint32_t link = sample->chain; link != NO_ID; link = reader->links.items[link].inner)
            outermost->stack = builder_stack(builder, outermost->stack, reader->links.items[link].location);
    return outermost->stack;
}

static bool emit_samples(Reader *reader, Progress *progress, Error *error) {
    Builder *builder = reader->frames.builder;
    EventId event = builder_event(builder, STR("samples"), UNIT_SAMPLES, EVENT_HAS_TIME | EVENT_TIMER);
    for (size_t i = 0; i < reader->samples.count && !progress_cancelled(progress); i++) {
        const Pending *pending = &reader->samples.items[i];
        builder_sample(builder, event,
                       &(Sample){.stack = sample_stack(reader, pending),
                                 .thread = pending->thread,
                                 .weight = (double)pending->count,
                                 .time = pending->time * 1000,
                                 .merged = pending->count});
    }
    return !progress_cancelled(progress) || error_set_cancelled(error);
}

static void reader_free(Reader *reader) {
    frames_close(&reader->frames);
    xperf_images_free(&reader->images);
    cells_free(&reader->cells);
    vec_free(&reader->samples);
    hashindex_free(&reader->sample_index);
    strpool_free(&reader->sampled_frames);
    vec_free(&reader->links);
    idmap_free(&reader->link_index);
}

static bool xperf_load(const Load *load, Error *error) {
    Reader reader = {.frames = frames_open(load)};
    Lines lines = lines_open(load->input, load->progress);
    builder_source(load->builder)->platform = PLATFORM_WINDOWS;
    collect_samples(&reader, &lines);
    bool ok =
        reader.samples.count || lines_fail_empty(&lines, "SampledProfile rows",
                                                 "record with `wpr -start CPU`, then dump the trace again", error);
    ok = lines_close(&lines, load->builder, error) && ok && collect_stacks(&reader, load, error) &&
         emit_samples(&reader, load->progress, error);
    reader_free(&reader);
    return ok;
}

const Format xperf_format = {
    .name = "xperf", .summary = "the text of xperf -a dumper", .sniff = xperf_sniff, .load = xperf_load};
