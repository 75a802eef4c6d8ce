#include "loaders/formats/perf/features.h"

#include "core/base/bounds.h"

#include <zstd.h>

enum {
    UPDATE_NAME = 2
};

static Str read_text(Cursor *section) {
    return cursor_padded_string(section, cursor_u32(section));
}

Str features_text(const PerfFile *file, unsigned feature) {
    Cursor section = file->features[feature];
    return read_text(&section);
}

static char *unpack(Cursor packed, size_t *size) {
    unsigned long long stated = ZSTD_getFrameContentSize(packed.bytes, packed.size);
    if (stated > MIN(LIMIT_SECTION_BYTES, (uint64_t)packed.size * LIMIT_UNPACK_RATIO))
        return NULL;
    char *content = memory_alloc(stated, 1);
    *size = ZSTD_decompress(content, stated, packed.bytes, packed.size);
    if (!ZSTD_isError(*size))
        return content;
    free(content);
    return NULL;
}

char *features_jit_file(const PerfFile *file, JitFileKind kind, uint32_t pid, size_t *size) {
    for (Cursor section = file->features[FEATURE_JIT_FILES]; cursor_left(&section);) {
        uint32_t its_kind = cursor_u32(&section), its_pid = cursor_u32(&section);
        Cursor packed = cursor_split(&section, cursor_u64(&section));
        if (its_kind == kind && its_pid == pid)
            return unpack(packed, size);
    }
    return NULL;
}

void features_name_events(PerfFile *file) {
    Cursor section = file->features[FEATURE_EVENT_NAMES];
    uint32_t count = cursor_u32(&section), attr_size = cursor_u32(&section);
    for (uint32_t i = 0; i < count && !section.failed; i++) {
        cursor_skip(&section, attr_size);
        uint32_t id_count = cursor_u32(&section);
        Str name = read_text(&section);
        Cursor ids = cursor_split(&section, (uint64_t)id_count * sizeof(uint64_t));
        uint32_t attr = id_count ? idmap_get(&file->attr_of_id, cursor_u64(&ids)) : NO_ID;
        if (attr == NO_ID && count == file->attrs.count)
            attr = i;
        if (attr != NO_ID && !file->attrs.items[attr].name.len)
            file->attrs.items[attr].name = name;
    }
}

void features_update_event(PerfFile *file, Cursor body) {
    uint64_t kind = cursor_u64(&body);
    uint32_t attr = file_find_attr(file, cursor_u64(&body));
    if (kind == UPDATE_NAME && attr != NO_ID)
        file->attrs.items[attr].name = str_from(arena_copy(&file->arena, cursor_string(&body)));
}

static void add_text_fact(const PerfFile *file, Builder *builder, const char *label, unsigned feature) {
    Str text = str_trim(features_text(file, feature));
    if (text.len)
        builder_fact(builder, label, "%.*s", STR_ARG(text));
}

// The count is the fifth of a RunTotals' fields.
static void add_repeats(const PerfFile *file, Builder *builder) {
    Cursor totals = file->features[FEATURE_TOTALS];
    cursor_skip(&totals, 4 * sizeof(uint64_t));
    uint64_t repeats = cursor_u64(&totals);
    builder_source(builder)->repeats = (uint32_t)MIN(repeats, UINT32_MAX);
    if (repeats > 1)
        builder_fact(builder, "Runs", "%u", builder_source(builder)->repeats);
}

static void add_command(const PerfFile *file, Builder *builder) {
    Cursor section = file->features[FEATURE_COMMAND_LINE];
    StrBuf command = {0};
    size_t program = 0; // Where the words after the recorder's own options start.
    for (uint32_t left = cursor_u32(&section); left && cursor_left(&section) && command.len < 1 << 16; left--) {
        char *word = str_copy(str_slice(read_text(&section), 0, 1 << 16));
        if (command.len)
            strbuf_add_char(&command, ' ');
        strbuf_add_shell_word(&command, word);
        if (!program && strcmp(word, "--") == 0)
            program = command.len;
        free(word);
    }
    if (command.len)
        builder_fact(builder, "Command", "%s", strbuf_text(&command));
    StrId words = builder_string(builder, str_skip(strbuf_str(&command), program));
    builder_source(builder)->command = words;
    strbuf_free(&command);
}

static void add_machine(const PerfFile *file, Builder *builder) {
    add_text_fact(file, builder, "Host", FEATURE_HOSTNAME);
    add_text_fact(file, builder, "Kernel", FEATURE_KERNEL_RELEASE);
    add_text_fact(file, builder, "Architecture", FEATURE_ARCHITECTURE);
    add_text_fact(file, builder, "CPU", FEATURE_CPU_NAME);
    Cursor cpus = file->features[FEATURE_CPU_COUNT], memory = file->features[FEATURE_MEMORY];
    cursor_skip(&cpus, sizeof(uint32_t));
    uint32_t online = cursor_u32(&cpus);
    if (online)
        builder_fact(builder, "CPUs online", "%u", online);
    uint64_t kilobytes = cursor_u64(&memory);
    if (kilobytes)
        builder_fact(builder, "Memory", "%.1f GiB", (double)kilobytes / (1 << 20));
}

bool features_are_ours(const PerfFile *file) {
    return str_starts(features_text(file, FEATURE_PERF_VERSION), "perfwalk ");
}

// Either attribute may be NULL.
static SamplingSetup sampling_setup(const PerfFile *file, const PerfAttr *sampled, const PerfAttr *with_stacks) {
    static const StackMethod methods[] = {[CALL_GRAPH_FP] = STACKS_FRAME_POINTERS,
                                          [CALL_GRAPH_DWARF] = STACKS_COPIED,
                                          [CALL_GRAPH_LBR] = STACKS_BRANCH_RECORD};
    SamplingSetup setup = {features_are_ours(file) ? RECORDER_PERFWALK : RECORDER_PERF,
                           .user_only = file_is_user_only(file)};
    if (sampled)
        *(sampled->by_frequency ? &setup.hertz : &setup.period) = sampled->period;
    if (with_stacks)
        setup.stacks = methods[attr_call_graph(with_stacks)];
    if (setup.stacks == STACKS_COPIED)
        setup.stack_copy = with_stacks->stack_copy;
    return setup;
}

static void add_sampling(const PerfFile *file, Builder *builder) {
    static const char *const methods[] = {
        [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_LBR] = "lbr"};
    const PerfAttr *sampled = NULL, *with_stacks = NULL;
    for (size_t i = file->attrs.count; i--;) {
        const PerfAttr *attr = &file->attrs.items[i];
        if (attr->period && !attr_is_dummy(attr))
            sampled = attr;
        if (attr_call_graph(attr) != CALL_GRAPH_NONE && !attr_is_dummy(attr))
            with_stacks = attr;
    }
    builder_source(builder)->sampling = sampling_setup(file, sampled, with_stacks);
    if (sampled && sampled->by_frequency)
        builder_fact(builder, "Frequency", "%llu Hz", (unsigned long long)sampled->period);
    else if (sampled)
        builder_fact(builder, "Period", "%llu", (unsigned long long)sampled->period);
    if (file_is_user_only(file))
        builder_fact(builder, "Left out", "time in the kernel");
    if (with_stacks)
        builder_fact(builder, "Call graph", "%s", methods[attr_call_graph(with_stacks)]);
    if (with_stacks && attr_call_graph(with_stacks) == CALL_GRAPH_DWARF)
        builder_fact(builder, "Stack copy", "%u", with_stacks->stack_copy);
}

void features_describe(const PerfFile *file, Builder *builder) {
    StrId host = builder_string(builder, features_text(file, FEATURE_HOSTNAME));
    StrId release = builder_string(builder, features_text(file, FEATURE_KERNEL_RELEASE));
    StrId architecture = builder_string(builder, features_text(file, FEATURE_ARCHITECTURE));
    Source *source = builder_source(builder);
    source->platform = PLATFORM_LINUX;
    for (size_t i = 0; i < file->attrs.count; i++)
        source->launched |= file->attrs.items[i].starts_on_exec;
    source->host = host;
    source->kernel_release = release;
    source->architecture = architecture;
    add_command(file, builder);
    add_repeats(file, builder);
    add_machine(file, builder);
    add_text_fact(file, builder, features_are_ours(file) ? "Recorder" : "perf version", FEATURE_PERF_VERSION);
    add_sampling(file, builder);
}
