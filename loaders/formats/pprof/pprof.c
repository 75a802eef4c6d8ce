// pprof, from any tool or as our own snapshot. Each sample type is an event.
#include "loaders/formats/common/lives.h"
#include "loaders/formats/pprof/pprof_stacks.h"
#include "loaders/formats/pprof/pprof_write.h"
#include "loaders/input/pace.h"
#include "loaders/input/unit_words.h"

#define NANOSECONDS_IN_SECOND 1000000000u

// Inline frames let a few bytes stand for a deep stack. Real profiles have under one distinct frame for each byte.
#define MOST_FRAMES_FOR_A_BYTE 16
#define FRAMES_OF_GRACE (4u << 20)

// Other tools' keys for what we call LABEL_TID and LABEL_THREAD.
static const struct {
    const char *key;
    PprofLabel label;
} OTHER_KEYS[] = {{"thread_id", LABEL_TID},
                  {"thread id", LABEL_TID},
                  {"thread", LABEL_THREAD},
                  {"thread_name", LABEL_THREAD},
                  {"thread name", LABEL_THREAD}};

typedef struct {
    uint32_t present; // A bit for each label.
    uint64_t number[LABEL_COUNT];
    uint64_t text[LABEL_COUNT]; // An index of the file's strings.
} Labels;

typedef struct {
    EventId event;
    double scale;
    bool is_cpu_time;
} SampleType;

typedef struct {
    const Load *load;
    PprofFile file;
    Snapshot snapshot;
    PprofStacks stacks;
    VEC(SampleType) types;
    size_t counting_type; // The type whose value is the number of samples, or SIZE_MAX.
    uint8_t *keys;        // For each string, the label that it is the key of, or LABEL_COUNT.

    StrBuf locations; // Packed, however the file has them.
    ProtoNumbers values;
    Labels labels;
    IdMap waker_stacks; // By the index of their text.
    bool any_untimed;
    double cpu_time;
    size_t damaged, negative;
} Reader;

static PprofLabel label_for_key(Str key) {
    for (PprofLabel label = 0; label < LABEL_COUNT; label++)
        if (str_is(key, pprof_label_key(label)))
            return label;
    for (size_t i = 0; i < COUNT_OF(OTHER_KEYS); i++)
        if (str_is(key, OTHER_KEYS[i].key))
            return OTHER_KEYS[i].label;
    return LABEL_COUNT;
}

// Returns whether some sample may have a time.
static bool find_keys(Reader *reader) {
    bool timed = false;
    reader->keys = memory_alloc(reader->file.strings.count, 1);
    for (size_t i = 0; i < reader->file.strings.count; i++) {
        reader->keys[i] = (uint8_t)label_for_key(reader->file.strings.items[i]);
        timed |= reader->keys[i] == LABEL_TIME;
    }
    return timed;
}

// A type that counts has the unit "count", and only its name says what of.
static ScaledUnit find_unit(Str name, Str word) {
    ScaledUnit found = unit_words_parse(word);
    if (found.unit == UNIT_EVENTS && unit_words_parse(name).unit == UNIT_SAMPLES)
        found.unit = UNIT_SAMPLES;
    return found;
}

// pprof opens on the type that the file names, or else on the last.
static void add_foreign_events(Reader *reader, bool timed) {
    const PprofFile *file = &reader->file;
    Str wanted = pprof_file_string(file, file->numbers[PPROF_DEFAULT_SAMPLE_TYPE]);
    bool chosen = false;
    for (size_t i = 0; i < file->sample_types.count; i++) {
        uint64_t fields[PPROF_TYPE_FIELDS];
        proto_read_numbers(file->sample_types.items[i], fields, COUNT_OF(fields));
        Str name = pprof_file_string(file, fields[PPROF_TYPE_NAME]);
        ScaledUnit found = find_unit(name, pprof_file_string(file, fields[PPROF_TYPE_UNIT]));
        SampleType type = {.scale = found.scale, .is_cpu_time = found.unit == UNIT_NANOSECONDS && str_is(name, "cpu")};
        bool preferred = !chosen && ((wanted.len && str_equal(name, wanted)) || i + 1 == file->sample_types.count);
        chosen |= preferred;
        if (found.unit == UNIT_SAMPLES)
            reader->counting_type = i;
        type.event = builder_event(reader->load->builder, name.len ? name : STR("value"), found.unit,
                                   (timed ? EVENT_HAS_TIME : 0) | (preferred ? EVENT_PREFERRED : 0));
        vec_push(&reader->types, type);
    }
}

static void describe_foreign(Reader *reader) {
    const PprofFile *file = &reader->file;
    Builder *builder = reader->load->builder;
    uint64_t start = file->numbers[PPROF_TIME_NANOS], duration = file->numbers[PPROF_DURATION_NANOS];
    if (start)
        builder_source(builder)->recorded_at = (int64_t)((start + duration) / NANOSECONDS_IN_SECOND);
    builder_source(builder)->elapsed = duration <= INT64_MAX ? duration : 0;
    if (duration)
        builder_fact(builder, "Duration", "%.3f s", (double)duration / NANOSECONDS_IN_SECOND);
    for (size_t i = 0; i < MIN(file->comments.count, 100); i++) {
        Str comment = pprof_file_string(file, file->comments.items[i]);
        if (comment.len && !str_starts(comment, "#"))
            builder_fact(builder, "Comment", "%.*s", STR_ARG(comment));
    }
    if (pprof_file_string(file, file->numbers[PPROF_DROP_FRAMES]).len)
        builder_note(builder,
                     "The profile lists frames for pprof to drop, such as its allocator's; here they are shown.");
}

static void read_label(Reader *reader, Cursor message) {
    uint64_t fields[PPROF_LABEL_FIELDS];
    proto_read_numbers(message, fields, COUNT_OF(fields));
    uint64_t key = fields[PPROF_LABEL_KEY];
    if (key >= reader->file.strings.count || reader->keys[key] == LABEL_COUNT)
        return;
    PprofLabel label = reader->keys[key];
    reader->labels.present |= 1u << label;
    reader->labels.number[label] = fields[PPROF_LABEL_NUMBER];
    reader->labels.text[label] = fields[PPROF_LABEL_TEXT];
}

static bool has_label(const Reader *reader, PprofLabel label) {
    return reader->labels.present & (1u << label);
}

// No number that is worth reading is longer.
static Str label_digits(const Reader *reader, PprofLabel label) {
    return str_slice(pprof_file_string(&reader->file, reader->labels.text[label]), 0, 64);
}

// Some tools write ids as text.
static uint32_t label_id(const Reader *reader, PprofLabel label) {
    uint64_t id = reader->labels.number[label];
    if (!has_label(reader, label) || (reader->labels.text[label] && !str_to_u64(label_digits(reader, label), 10, &id)))
        return NO_ID;
    return (uint32_t)MIN(id, NO_ID);
}

// `first` is LABEL_PID or LABEL_WAKER_PID.
static ThreadId find_thread(Reader *reader, PprofLabel first) {
    if (!(reader->labels.present >> first &
          (1u << LABEL_PID | 1u << LABEL_TID | 1u << LABEL_PROCESS | 1u << LABEL_THREAD)))
        return NO_ID;
    return builder_thread(reader->load->builder, label_id(reader, first + LABEL_PID),
                          label_id(reader, first + LABEL_TID),
                          pprof_file_string(&reader->file, reader->labels.text[first + LABEL_PROCESS]),
                          pprof_file_string(&reader->file, reader->labels.text[first + LABEL_THREAD]));
}

static bool parse_sample(Reader *reader, Cursor message) {
    strbuf_truncate(&reader->locations, 0);
    reader->values.count = 0;
    reader->labels = (Labels){0};
    bool intact = true;
    for (ProtoField field; proto_next(&message, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATION && field.has_bytes)
            strbuf_add(&reader->locations, (Str){(const char *)field.bytes.bytes, field.bytes.size});
        else if (field.number == PPROF_SAMPLE_LOCATION)
            proto_add_varint(&reader->locations, field.value);
        else if (field.number == PPROF_SAMPLE_VALUE)
            intact &= proto_collect(field, &reader->values);
        else if (field.number == PPROF_SAMPLE_LABEL)
            read_label(reader, field.bytes);
    }
    return intact && !message.failed && reader->values.count == reader->file.sample_types.count;
}

static void add_foreign_sample(Reader *reader, Sample sample) {
    const uint64_t *values = reader->values.items;
    if (reader->counting_type != SIZE_MAX && (int64_t)values[reader->counting_type] > 0)
        sample.merged = values[reader->counting_type];
    reader->any_untimed |= !has_label(reader, LABEL_TIME);
    for (size_t i = 0; i < reader->types.count; i++) {
        sample.weight = (double)(int64_t)values[i] * reader->types.items[i].scale;
        if (sample.weight < 0)
            reader->negative++;
        reader->cpu_time += reader->types.items[i].is_cpu_time ? MAX(sample.weight, 0) : 0;
        if (sample.weight > 0)
            builder_sample(reader->load->builder, reader->types.items[i].event, &sample);
    }
}

// Many samples share a text, which is read once.
static StackId find_waker_stack(Reader *reader) {
    uint64_t text = reader->labels.text[LABEL_WAKER_STACK], id;
    StackId stack = idmap_get(&reader->waker_stacks, text);
    if (stack != NO_ID || !text)
        return stack;
    StrBuf packed = {0};
    for (Str rest = pprof_file_string(&reader->file, text); str_to_u64(str_cut(&rest, ' '), 10, &id);)
        proto_add_varint(&packed, id);
    if (pprof_stacks_find(&reader->stacks, strbuf_str(&packed), &stack) && stack != NO_ID)
        idmap_set(&reader->waker_stacks, text, stack);
    strbuf_free(&packed);
    return stack;
}

static Waker find_waker(Reader *reader) {
    uint64_t kind = reader->labels.number[LABEL_WAKER];
    Waker waker = {.kind = kind < WAKER_KIND_COUNT ? (uint8_t)kind : WAKER_UNKNOWN};
    if (!waker_is_thread(waker))
        return waker;
    waker.thread = find_thread(reader, LABEL_WAKER_PID);
    waker.stack = find_waker_stack(reader);
    return waker.thread == NO_ID ? (Waker){0} : waker;
}

// One of our samples belongs to one event: that of its only value, or the one that its label names.
static void add_snapshot_sample(Reader *reader, Sample sample) {
    const uint64_t *number = reader->labels.number;
    uint64_t type = 0;
    while (type < reader->values.count && !reader->values.items[type])
        type++;
    if (type == reader->values.count)
        type = number[LABEL_EVENT];
    bool valid = type < reader->values.count && reader->snapshot.events[type] != NO_ID;
    if (valid && has_label(reader, LABEL_WEIGHT))
        valid = str_to_double(label_digits(reader, LABEL_WEIGHT), &sample.weight);
    else if (valid)
        sample.weight = (double)(int64_t)reader->values.items[type];
    sample.merged = number[LABEL_SAMPLES];
    sample.waker = find_waker(reader);
    sample.calls = number[LABEL_CALLS];
    sample.memory = number[LABEL_MEMORY];
    sample.access =
        (MemoryAccess){number[LABEL_DATA_ADDRESS], number[LABEL_DATA_SOURCE], (uint32_t)number[LABEL_LATENCY]};
    if (valid && sample.weight >= 0)
        builder_sample(reader->load->builder, reader->snapshot.events[type], &sample);
    else
        reader->damaged++;
}

static void read_sample(Reader *reader, Cursor message) {
    StackId stack;
    if (!parse_sample(reader, message) || !pprof_stacks_find(&reader->stacks, strbuf_str(&reader->locations), &stack)) {
        reader->damaged++;
        return;
    }
    Sample sample = {
        .stack = stack, .thread = find_thread(reader, LABEL_PID), .time = reader->labels.number[LABEL_TIME]};
    if (reader->stacks.snapshot)
        add_snapshot_sample(reader, sample);
    else
        add_foreign_sample(reader, sample);
}

static bool read_samples(Reader *reader, Error *error) {
    const Load *load = reader->load;
    const Recording *recording = builder_recording(load->builder);
    Cursor cursor = reader->file.whole;
    size_t most_frames = recording->stacks.count + FRAMES_OF_GRACE + cursor.size * MOST_FRAMES_FOR_A_BYTE;
    Pace pace = {load->input, load->progress, 0};
    progress_begin(load->progress, "Reading samples", cursor.size);
    for (ProtoField field; proto_next(&cursor, &field);) {
        if (field.number != PPROF_SAMPLE)
            continue;
        read_sample(reader, field.bytes);
        if (recording->stacks.count > most_frames)
            return error_set_offset(error, cursor.position, "the file is damaged",
                                    "inline frames make the stacks far larger than the file");
        if (!builder_check(load->builder, error))
            return false;
        if (!pace_keep(&pace, cursor.position) || progress_cancelled(load->progress))
            return error_set_cancelled(error);
    }
    return true;
}

static void finish(Reader *reader) {
    Builder *builder = reader->load->builder;
    for (size_t i = 0; reader->any_untimed && i < reader->types.count; i++)
        builder_event_row(builder, reader->types.items[i].event)->flags &= ~(uint32_t)EVENT_HAS_TIME;
    if (reader->cpu_time > 0) {
        builder_source(builder)->cpu_time = (uint64_t)MIN(reader->cpu_time, 0x1p62);
        lives_note_absence(builder);
    }
    if (reader->damaged)
        builder_note(builder, "Damaged samples are skipped: %zu.", reader->damaged);
    if (reader->negative)
        builder_note(builder,
                     "Negative values, as in a difference that pprof saved, are skipped: %zu. To see what "
                     "shrank too, give perfwalk diff the two profiles.",
                     reader->negative);
    if (reader->stacks.missing)
        builder_note(builder,
                     "References to locations, functions or mappings that the profile lacks have no name: %zu.",
                     reader->stacks.missing);
}

static bool read_profile(Reader *reader, Error *error) {
    bool timed = find_keys(reader);
    reader->stacks = (PprofStacks){.file = &reader->file, .builder = reader->load->builder};
    if (snapshot_read(&reader->snapshot, &reader->file, reader->load)) {
        reader->stacks.snapshot = &reader->snapshot;
        pprof_stacks_read_all(&reader->stacks);
    } else {
        add_foreign_events(reader, timed);
        describe_foreign(reader);
    }
    if (!read_samples(reader, error))
        return false;
    finish(reader);
    return true;
}

static bool pprof_load(const Load *load, Error *error) {
    Reader reader = {.load = load, .counting_type = SIZE_MAX};
    bool ok = pprof_file_index(&reader.file, load, error) && read_profile(&reader, error);
    pprof_file_free(&reader.file);
    snapshot_free(&reader.snapshot);
    pprof_stacks_free(&reader.stacks);
    vec_free(&reader.types);
    idmap_free(&reader.waker_stacks);
    free(reader.keys);
    strbuf_free(&reader.locations);
    vec_free(&reader.values);
    return ok;
}

const Format pprof_format = {
    .name = "pprof",
    .summary = "pprof, which is also perfwalk's portable snapshot",
    .sniff = pprof_file_sniff,
    .load = pprof_load,
    .write = pprof_write,
    .extension = ".pb.gz",
};
