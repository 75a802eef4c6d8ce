#include "loaders/formats/common/marks.h"

#include "loaders/binaries/elf/demangle.h"
#include "loaders/input/unit_words.h"

static const struct {
    MarkSet set;
    uint32_t flag;
    const char *word;
} MARKS[] = {
    {MARKS_FRAME, FRAME_INLINED, "inlined"},
    {MARKS_FRAME, FRAME_KERNEL, "kernel"},
    {MARKS_FRAME, FRAME_JIT, "jit"},
    {MARKS_FRAME, FRAME_JOINED, "joined"},
    {MARKS_FRAME, FRAME_INFERRED, "inferred"},
    {MARKS_FRAME, FRAME_PARALLEL, "parallel"},
    {MARKS_FRAME, FRAME_HIDDEN, "hidden"},
    {MARKS_FRAME, FRAME_LABEL, "label"},
    {MARKS_FRAME, LOCATION_HAS_ADDRESS, "address"},
    {MARKS_FRAME, LOCATION_RETURN, "return"},
    {MARKS_FRAME, LOCATION_EXACT_IP, "exact-ip"},
    {MARKS_EVENT, EVENT_HAS_TIME, "timed"},
    {MARKS_EVENT, EVENT_SPANS, "spans"},
    {MARKS_EVENT, EVENT_KNOWS_ROOTS, "knows-roots"},
    {MARKS_EVENT, EVENT_MEASURED, "measured"},
    {MARKS_EVENT, EVENT_TIMER, "timer"},
    {MARKS_EVENT, EVENT_EXACT_IP, "exact-ip"},
    {MARKS_MODULE, MODULE_IN_KERNEL, "kernel"},
    {MARKS_MODULE, MODULE_DELETED, "deleted"},
    {MARKS_MODULE, MODULE_32_BIT, "32-bit"},
    {MARKS_FUNCTION, TRAIT_IMPLICIT, "implicit"},
    {MARKS_FUNCTION, TRAIT_GENERATED, "generated"},
    {MARKS_FUNCTION, TRAIT_LIKE_MALLOC, "like-malloc"},
};

// An event's name and unit tell the other measures.
static const char *const MEASURE_WORDS[] = {[MEASURE_WALL_TIME] = "wall-time", [MEASURE_BUILD_TIME] = "own-roots"};

static void write_marks(JsonWriter *writer, const char *first, MarkSet set, uint32_t flags) {
    if (!first && !flags)
        return;
    jsonw_begin_array(writer, "marks");
    if (first)
        jsonw_text(writer, NULL, first);
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (MARKS[i].set == set && (flags & MARKS[i].flag))
            jsonw_text(writer, NULL, MARKS[i].word);
    jsonw_end_array(writer);
}

void marks_write(JsonWriter *writer, MarkSet set, uint32_t flags) {
    write_marks(writer, NULL, set, flags);
}

void marks_write_event(JsonWriter *writer, Measure measure, uint32_t flags) {
    write_marks(writer, measure < COUNT_OF(MEASURE_WORDS) ? MEASURE_WORDS[measure] : NULL, MARKS_EVENT, flags);
}

// Our own words need no escapes.
static Str read_word(JsonScan *scan) {
    Str word = scan_value(scan);
    return str_slice(word, 1, word.len - 1);
}

uint32_t marks_read(JsonScan object, MarkSet set) {
    JsonScan words = scan_find(object, "marks");
    uint32_t flags = 0;
    if (!scan_enter(&words, '['))
        return 0;
    while (scan_element(&words)) {
        Str word = read_word(&words);
        for (size_t i = 0; i < COUNT_OF(MARKS); i++)
            if (MARKS[i].set == set && str_is(word, MARKS[i].word))
                flags |= MARKS[i].flag;
    }
    return flags;
}

static StrId keep_string(JsonScan value, Builder *builder) {
    StrBuf scratch = {0};
    StrId id = builder_string(builder, scan_text(&value, &scratch));
    strbuf_free(&scratch);
    return id;
}

Str marks_keep_text(JsonScan value, Builder *builder) {
    return strpool_str(&builder_recording(builder)->strings, keep_string(value, builder));
}

Str marks_read_text(JsonScan object, const char *key, Builder *builder) {
    return marks_keep_text(scan_find(object, key), builder);
}

StrId marks_read_string(JsonScan object, const char *key, Builder *builder) {
    return keep_string(scan_find(object, key), builder);
}

Cause marks_read_cause(JsonScan object) {
    JsonScan value = scan_find(object, "cause");
    return cause_from_id(read_word(&value));
}

Unit marks_read_unit(JsonScan object) {
    JsonScan value = scan_find(object, "unit");
    return unit_words_parse(read_word(&value)).unit;
}

Measure marks_read_measure(JsonScan object, Str name) {
    JsonScan words = scan_find(object, "marks");
    bool has_words = scan_enter(&words, '[');
    while (has_words && scan_element(&words)) {
        Str word = read_word(&words);
        for (Measure measure = 0; measure < COUNT_OF(MEASURE_WORDS); measure++)
            if (MEASURE_WORDS[measure] && str_is(word, MEASURE_WORDS[measure]))
                return measure;
    }
    return measure_from_name(name, marks_read_unit(object));
}

void marks_write_frame(JsonWriter *writer, const Symbols *symbols, FunctionId function, uint32_t flags) {
    const Function *row = symbols_function(symbols, function);
    marks_write(writer, MARKS_FRAME, flags);
    if (row->cause != CAUSE_NONE)
        jsonw_text(writer, "cause", cause_id(row->cause));
    if (row->wait != WAIT_NONE)
        jsonw_text(writer, "wait", wait_id(row->wait));
    if (row->remark)
        jsonw_text(writer, "remark", symbols_text(symbols, row->remark));
}

FrameMarks marks_read_frame(JsonScan object, Builder *builder) {
    JsonScan wait = scan_find(object, "wait");
    return (FrameMarks){(uint16_t)marks_read(object, MARKS_FRAME), (uint8_t)marks_read_cause(object),
                        (uint8_t)wait_from_id(read_word(&wait)), marks_read_string(object, "remark", builder)};
}

LocationId marks_restore(Builder *builder, Location location, FrameMarks marks) {
    if (cause_class(marks.cause) == CAUSE_CLASS_STACK) {
        StackId root = builder_broken_root(builder, marks.cause, location.module);
        return builder_recording(builder)->stacks.items[root].location;
    }
    location.flags |= marks.flags;
    location.cause = marks.cause;
    location.wait = marks.wait;
    location.remark = marks.remark;
    return builder_location(builder, &location);
}

static bool is_gap(Str name) {
    uint64_t address;
    return !name.len || str_is(name, "?") || str_is(name, "??") || str_is(name, "[unknown]") ||
           str_is(name, "<unknown>") || (str_eat(&name, "0x") && str_to_u64(name, 16, &address));
}

void marks_name_foreign(Builder *builder, Location *location, Str name) {
    StrBuf demangled = {0};
    if (str_starts(name, "_R") || str_starts(name, "_Z"))
        demangle(&demangled, name);
    location->name = builder_string(builder, demangled.len ? strbuf_str(&demangled) : name);
    if (is_gap(name))
        location->cause = CAUSE_UNNAMED_IN_INPUT;
    strbuf_free(&demangled);
}
