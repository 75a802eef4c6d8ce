#include "loaders/formats/perf/jitdump.h"

#include "core/base/bounds.h"
#include "loaders/binaries/locate/identity.h"
#include "loaders/input/remote.h"
#include "loaders/system/safe_path.h"

#define JITDUMP_MAGIC 0x4a695444u
#define V8_MARK 0xdeadbeefu // In the header's padding.

enum {
    HEADER_SIZE = 40,
    ENTRY_HEADER_SIZE = 16,
    FLAG_CYCLE_TIMES = 1,
    ENTRY_LOAD = 0,
    ENTRY_MOVE = 1,
    ENTRY_LINES = 2,
    ENTRY_UNWINDING = 4,
    V8_LINE_SHIFT = 0x40,
    OVERWRITTEN_BYTES = 16,
    MOST_SCRIPTS_TRIED = 256,
};

typedef struct {
    uint64_t time, start, size;
    size_t order;
    Str name;
    Cursor lines;    // The body of the function's line table, or empty.
    Cursor eh_frame; // Or empty.
} JitFunction;

typedef struct {
    const JitDump *dump;
    Builder *builder;
    Progress *progress;
    Spaces *spaces;
    ModuleId module;
    bool cycle_times;
    VEC(JitFunction) functions;
    IdMap function_of_index;
    Cursor lines, eh_frame; // These come before their function.
    uint64_t line_shift;
    bool is_v8;
    StrPool scripts; // V8's, as its functions' names give them.
} Reader;

bool jitdump_is_announced_by(Str path) {
    Str name = str_basename(path);
    uint64_t pid;
    return str_eat(&name, "jit-") && str_eat_suffix(&name, ".dump") && str_to_u64(str_cut(&name, '-'), 10, &pid);
}

// In a shared folder, another user's dump counts only if it is the very file that was mapped, or the recorder's.
static Input *open_local_dump(const Load *load, const JitDump *dump, const char *path) {
    struct stat status;
    bool was_mapped = dump->inode && safe_stat(path, &status) && inode_numbers_agree(status.st_ino, dump->inode);
    return input_open_written_by(path, was_mapped ? status.st_uid : safe_owner(load->input->path), &(Error){0});
}

// Under the sysroot, where it was written, or beside the recording; on the recording's host, if that is another.
static Input *open_dump(const Load *load, const JitDump *dump) {
    const char *recording_path = NULL, *sysroot = load->options->paths.sysroot;
    Input *input = NULL;
    if (sysroot) {
        char *path = memory_printf("%s%.*s", sysroot, STR_ARG(dump->path));
        input = input_open_regular(path, &(Error){0});
        free(path);
    }
    Remote *remote = remote_find(load->input->name, &recording_path);
    Str recording = str_from(remote ? recording_path : load->input->path), name = str_basename(dump->path);
    Str directory = str_slice(recording, 0, recording.len - str_basename(recording).len);
    char *places[] = {str_copy(dump->path), memory_printf("%.*s%.*s", STR_ARG(directory), STR_ARG(name))};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!input)
            input = remote ? remote_open_input(remote, places[i], places[i], load->progress, &(Error){0})
                           : open_local_dump(load, dump, places[i]);
        free(places[i]);
    }
    return input;
}

static uint64_t cycles_to_time(const CycleClock *clock, uint64_t cycles) {
    if (clock->mask)
        cycles = clock->cycles + ((cycles - clock->cycles) & clock->mask);
    uint64_t remainder = cycles & (((uint64_t)1 << clock->shift) - 1);
    return clock->zero + (cycles >> clock->shift) * clock->multiplier + (remainder * clock->multiplier >> clock->shift);
}

// V8 adds the size of an ELF header to the addresses of its lines, to suit the files that `perf inject` once made. A
// line that starts before that would show that it has stopped doing so.
static void check_line_shift(Reader *reader, const JitFunction *function) {
    Cursor table = function->lines;
    if (cursor_u64(&table) && cursor_u64(&table) < function->start + reader->line_shift)
        reader->line_shift = 0;
}

// Three sizes: of the data, of the .eh_frame_hdr at its end, and of what is mapped.
static Cursor read_unwinding(Cursor body) {
    uint64_t size = cursor_u64(&body), index_size = cursor_u64(&body);
    cursor_skip(&body, sizeof(uint64_t));
    return cursor_split(&body, size - MIN(index_size, size));
}

// The path in a name such as "JS:*unique /srv/app.js:5:16", or nothing.
static Str script_of(Str name) {
    size_t space = str_find_char(name, ' ');
    Str script = space == STR_NOT_FOUND ? (Str){0} : str_skip(name, space + 1);
    for (int i = 0; i < 2; i++)
        script = str_slice(script, 0, str_find_last_char(script, ':'));
    return script;
}

static void read_load(Reader *reader, Cursor body, uint64_t time) {
    cursor_skip(&body, 16); // The process, the thread and the address again.
    JitFunction function = {.time = time, .order = reader->functions.count, .start = cursor_u64(&body)};
    function.size = cursor_u64(&body);
    uint64_t index = cursor_u64(&body);
    function.name = str_slice(cursor_string(&body), 0, LIMIT_NAME_BYTES);
    if (cursor_u64(&reader->lines) == function.start)
        function.lines = reader->lines;
    check_line_shift(reader, &function);
    function.eh_frame = reader->eh_frame;
    reader->lines = reader->eh_frame = (Cursor){0};
    if (body.failed || function.size > UINT64_MAX - function.start)
        return;
    if (reader->is_v8 && function.lines.size)
        strpool_add(&reader->scripts, script_of(function.name));
    idmap_set(&reader->function_of_index, index, (uint32_t)reader->functions.count);
    vec_push(&reader->functions, function);
}

// Moved code keeps its name. It loses its lines, so that many moves of one function cannot make much work.
static void read_move(Reader *reader, Cursor body, uint64_t time) {
    cursor_skip(&body, 24); // The process, the thread, the new address again, and the old one.
    JitFunction function = {.time = time, .order = reader->functions.count, .start = cursor_u64(&body)};
    function.size = cursor_u64(&body);
    uint32_t moved = idmap_get(&reader->function_of_index, cursor_u64(&body));
    if (body.failed || moved == NO_ID || function.size > UINT64_MAX - function.start)
        return;
    function.name = reader->functions.items[moved].name;
    vec_push(&reader->functions, function);
}

static bool read_header(Reader *reader, Cursor *bytes) {
    uint32_t magic = cursor_u32(bytes);
    bytes->big_endian = magic != JITDUMP_MAGIC;
    cursor_skip(bytes, sizeof(uint32_t));
    uint32_t size = cursor_u32(bytes);
    cursor_skip(bytes, sizeof(uint32_t));
    reader->is_v8 = cursor_u32(bytes) == V8_MARK;
    reader->line_shift = reader->is_v8 ? V8_LINE_SHIFT : 0;
    cursor_seek(bytes, HEADER_SIZE - sizeof(uint64_t));
    reader->cycle_times = cursor_u64(bytes) & FLAG_CYCLE_TIMES;
    cursor_seek(bytes, size);
    return !bytes->failed && size >= HEADER_SIZE &&
           (magic == JITDUMP_MAGIC || __builtin_bswap32(magic) == JITDUMP_MAGIC);
}

// Returns false if the last entry is incomplete.
static bool read_entries(Reader *reader, Cursor bytes) {
    while (cursor_left(&bytes) && !progress_cancelled(reader->progress)) {
        uint32_t kind = cursor_u32(&bytes);
        uint64_t size = cursor_u32(&bytes), time = cursor_u64(&bytes);
        Cursor body = cursor_split(&bytes, size - ENTRY_HEADER_SIZE);
        if (reader->cycle_times)
            time = cycles_to_time(reader->dump->cycle_clock, time);
        if (kind == ENTRY_LOAD)
            read_load(reader, body, time);
        else if (kind == ENTRY_MOVE)
            read_move(reader, body, time);
        else if (kind == ENTRY_LINES)
            reader->lines = body;
        else if (kind == ENTRY_UNWINDING)
            reader->eh_frame = read_unwinding(body);
    }
    return !bytes.failed;
}

static bool take_overwritten(Cursor *table, Str script) {
    Cursor rest = *table;
    const uint8_t *bytes = script.len ? cursor_take(&rest, script.len + 1) : NULL;
    size_t lost = MIN(script.len, OVERWRITTEN_BYTES);
    if (!bytes || bytes[script.len] || memcmp(bytes + lost, script.ptr + lost, script.len - lost) != 0)
        return false;
    *table = rest;
    return true;
}

// The V8 of node 20 writes some scripts' paths from memory that it has freed, so their first bytes are the allocator's.
// The rest shows which script it was. If none fits, the table fails, since the next row cannot be found.
static Str read_file_name(const Reader *reader, Cursor *table, Str own_script) {
    Cursor start = *table;
    Str file = str_slice(cursor_string(table), 0, LIMIT_NAME_BYTES);
    if (!reader->is_v8 || file.len >= sizeof(void *) || (file.len && strpool_find(&reader->scripts, file) != NO_ID))
        return file;
    *table = start;
    if (take_overwritten(table, own_script))
        return own_script;
    for (StrId id = 1; id < MIN(strpool_size(&reader->scripts), MOST_SCRIPTS_TRIED); id++) {
        Str script = strpool_str(&reader->scripts, id);
        if (script.len > OVERWRITTEN_BYTES && take_overwritten(table, script))
            return script;
    }
    cursor_fail(table);
    return file;
}

static void add_lines(Reader *reader, const JitFunction *function) {
    Cursor table = function->lines;
    MappedLine row = {0};
    for (uint64_t left = cursor_u64(&table); left; left--) {
        uint64_t address = cursor_u64(&table) - reader->line_shift;
        row.line = cursor_u32(&table);
        cursor_skip(&table, sizeof(uint32_t));
        Str file = read_file_name(reader, &table, script_of(function->name));
        if (table.failed && row.address && address > row.address)
            vec_push(&reader->spaces->lines, (MappedLine){.address = address});
        if (table.failed)
            return;
        if (!str_is(file, "\xff")) // Which stands for the file before.
            row.file = builder_string(reader->builder, file);
        if (address < row.address)
            continue;
        row.address = address;
        vec_push(&reader->spaces->lines, row);
    }
}

static SpaceId map_function(Reader *reader, SpaceId space, const JitFunction *function) {
    Mapping mapping = {.module = reader->module, .name = builder_string(reader->builder, function->name)};
    mapping.first_line = (uint32_t)reader->spaces->lines.count;
    add_lines(reader, function);
    mapping.line_count = (uint32_t)reader->spaces->lines.count - mapping.first_line;
    // Its addresses are written as if it followed the code, at the next multiple of 8.
    if (function->eh_frame.size && !cursor_swaps(&function->eh_frame))
        mapping.frames = spaces_keep_frames(reader->spaces, function->eh_frame,
                                            function->start + ((function->size + 7) & ~(uint64_t)7));
    return spaces_map(reader->spaces, space, function->start, function->start + function->size, &mapping);
}

static int compare_times(const void *left, const void *right) {
    const JitFunction *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static int compare_starts(const void *left, const void *right) {
    const JitFunction *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

static void map_by_time(Reader *reader, History *code) {
    vec_sort(&reader->functions, compare_times);
    SpaceId space = 0;
    for (size_t i = 0; i < reader->functions.count && !progress_cancelled(reader->progress); i++) {
        space = map_function(reader, space, &reader->functions.items[i]);
        history_set(code, reader->dump->pid, reader->functions.items[i].time, space);
    }
}

// Without a common clock, only addresses that one function alone ever had can be named.
static void map_unshared(Reader *reader, History *code) {
    vec_sort(&reader->functions, compare_starts);
    SpaceId space = 0;
    uint64_t used_up_to = 0;
    size_t shared = 0;
    for (size_t i = 0; i < reader->functions.count && !progress_cancelled(reader->progress); i++) {
        const JitFunction *function = &reader->functions.items[i];
        uint64_t end = function->start + function->size;
        if (function->start < used_up_to || (i + 1 < reader->functions.count && function[1].start < end))
            shared++;
        else
            space = map_function(reader, space, function);
        used_up_to = MAX(used_up_to, end);
    }
    history_set(code, reader->dump->pid, 0, space);
    if (shared)
        builder_note(reader->builder,
                     "%zu functions of %.*s stay unnamed: they share addresses, and the recording's clock is not the "
                     "dump's. Record with -k mono.",
                     shared, STR_ARG(reader->dump->path));
}

static void read_dump(Reader *reader, Cursor bytes, History *code) {
    const JitDump *dump = reader->dump;
    if (!read_header(reader, &bytes)) {
        builder_note(reader->builder, "%.*s is not a jitdump file, and is ignored.", STR_ARG(dump->path));
        return;
    }
    // A runtime that is killed leaves the end of its dump unwritten. Its perf map then has those names.
    if (!read_entries(reader, bytes) && !builder_module_row(reader->builder, reader->module)->jit_map)
        builder_note(reader->builder, "%.*s is cut short, so the last functions have no names.", STR_ARG(dump->path));
    if (reader->cycle_times ? dump->cycle_clock->multiplier != 0 : dump->monotonic)
        map_by_time(reader, code);
    else
        map_unshared(reader, code);
}

bool jitdump_read(const Load *load, const JitDump *dump, Spaces *spaces, History *code) {
    Input *input =
        dump->content.ptr ? input_from_memory("jitdump", dump->content.ptr, dump->content.len) : open_dump(load, dump);
    if (!input)
        return false;
    Reader reader = {dump, load->builder, load->progress, spaces, .module = modules_jit(load->builder, dump->pid)};
    read_dump(&reader, cursor_make(input->bytes, input->size), code);
    vec_free(&reader.functions);
    strpool_free(&reader.scripts);
    idmap_free(&reader.function_of_index);
    input_close(input);
    return true;
}
