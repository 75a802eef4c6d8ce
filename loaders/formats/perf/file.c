#include "loaders/formats/perf/file.h"

#include "core/base/bounds.h"

#include <errno.h>

enum {
    SECTION_SIZE = 16, // An offset and a size.
    FEATURE_MAP_OFFSET = 72,
    FEATURE_WORDS = FEATURE_COUNT / 64,
};

static const char RECORD_AGAIN[] = "copy the file again, or make a new recording";

static bool has_magic(const Input *input) {
    Str head = input_head(input);
    return str_starts(head, "PERFILE2") || str_starts(head, "2ELIFREP") || str_starts(head, "PERFFILE") ||
           str_starts(head, "ELIFFREP");
}

static Input *open_member(Str directory, const char *name, Error *error) {
    char *path = memory_printf("%.*s/%s", STR_ARG(directory), name);
    Input *member = input_open_regular(path, error);
    int reason = errno;
    free(path);
    errno = reason;
    return member;
}

bool file_recognised(const Input *input) {
    if (!input->is_directory)
        return has_magic(input);
    Error ignored = {0};
    Input *member = open_member(str_from(input->path), "data", &ignored);
    if (!member)
        return false;
    bool recognised = has_magic(member);
    input_close(member);
    return recognised;
}

bool file_is_user_only(const PerfFile *file) {
    for (size_t i = 0; i < file->attrs.count; i++)
        if (!file->attrs.items[i].without_kernel && !attr_is_dummy(&file->attrs.items[i]))
            return false;
    return true;
}

bool file_is_unordered(const PerfFile *file) {
    for (size_t i = 0; i < file->attrs.count; i++)
        if (file->attrs.items[i].overwrites)
            return true;
    return file->streams.count > 1;
}

Cursor file_keep(PerfFile *file, Cursor bytes) {
    size_t size = cursor_left(&bytes);
    uint8_t *copy = arena_alloc(&file->arena, size + 1, 1);
    cursor_copy(&bytes, copy, size);
    return (Cursor){.bytes = copy, .size = size, .big_endian = bytes.big_endian};
}

static bool add_attr(PerfFile *file, Cursor attr, Cursor ids) {
    if (attr.failed || attr.size < ATTR_SMALLEST_SIZE || file->attrs.count >= LIMIT_EVENTS)
        return false;
    while (cursor_left(&ids) >= sizeof(uint64_t))
        idmap_set(&file->attr_of_id, cursor_u64(&ids), (uint32_t)file->attrs.count);
    PerfAttr parsed = attr_parse(attr);
    file->timed = (file->timed || !file->attrs.count) && parsed.has_trailer && parsed.sample_type & SAMPLE_TIME;
    file->reads_counters |= (parsed.sample_type & SAMPLE_READ) != 0;
    vec_push(&file->attrs, parsed);
    return true;
}

bool file_add_attr(PerfFile *file, Cursor body) {
    Cursor size_field = cursor_at(&body, 4, 4);
    uint32_t size = cursor_u32(&size_field);
    Cursor attr = cursor_split(&body, size ? size : ATTR_SMALLEST_SIZE);
    return add_attr(file, attr, body);
}

bool file_add_feature(PerfFile *file, Cursor body) {
    uint64_t feature = cursor_u64(&body);
    if (!body.failed && feature < FEATURE_COUNT)
        file->features[feature] = file_keep(file, body);
    return !body.failed;
}

uint32_t file_find_attr(const PerfFile *file, uint64_t id) {
    // Records that perf makes up have the id 0.
    if (file->attrs.count == 1 || (id == 0 && file->attrs.count))
        return 0;
    return idmap_get(&file->attr_of_id, id);
}

// Reads an offset and a size from `table`, and gives that part of the file.
static Cursor read_section(const Cursor *whole, Cursor *table) {
    uint64_t offset = cursor_u64(table);
    return cursor_at(whole, offset, cursor_u64(table));
}

static bool read_attrs(PerfFile *file, const Cursor *whole, Cursor table, uint64_t entry_size, Error *error) {
    if (table.failed || entry_size < ATTR_SMALLEST_SIZE + SECTION_SIZE || entry_size > table.size)
        return error_set_offset(error, PIPE_HEADER_SIZE, RECORD_AGAIN, "the table of events is missing or damaged");
    size_t id_bytes = 0;
    while (cursor_left(&table) >= entry_size) {
        Cursor attr = cursor_split(&table, entry_size - SECTION_SIZE);
        Cursor ids = read_section(whole, &table);
        id_bytes += ids.size;
        if (id_bytes > whole->size)
            return error_set(error, RECORD_AGAIN, "the events' lists of ids overlap");
        if (!add_attr(file, attr, ids))
            return error_set(error, "record fewer events", "there are more than %u events", LIMIT_EVENTS);
    }
    return true;
}

// The map is an array of the writer's longs. The host name is always there, so if its bit is clear in a big-endian
// file, the words were 32 bits wide.
static void read_feature_map(Cursor map, uint64_t words[FEATURE_WORDS]) {
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        words[i] = cursor_u64(&map);
    if (map.big_endian && !(words[0] >> FEATURE_HOSTNAME & 1) && words[0] >> (32 + FEATURE_HOSTNAME) & 1)
        for (size_t i = 0; i < FEATURE_WORDS; i++)
            words[i] = words[i] << 32 | words[i] >> 32;
}

static void read_features(PerfFile *file, const Cursor *whole, const uint64_t map[FEATURE_WORDS], size_t position) {
    Cursor table = *whole;
    cursor_seek(&table, position);
    for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
        if (!(map[bit / 64] >> bit % 64 & 1))
            continue;
        Cursor section = read_section(whole, &table);
        if (table.failed || section.failed)
            file->cut_short = true;
        else
            file->features[bit] = section;
    }
}

// The features come last, so a file that is cut has none. perfwalk's recorder writes them between the events and the
// data too, where perf does not look, as records of the pipe form.
static void read_early_features(PerfFile *file, Cursor gap) {
    while (cursor_u32(&gap) == RECORD_FEATURE) {
        cursor_skip(&gap, sizeof(uint16_t));
        size_t size = cursor_u16(&gap);
        (void)file_add_feature(file, cursor_split(&gap, size - RECORD_HEADER_SIZE));
    }
}

// `perf record --threads` writes the records of each of its threads to data.0, data.1 and so on, beside the header.
static void add_thread_streams(PerfFile *file, const Input *header) {
    Str path = str_from(header->path);
    size_t slash = str_find_last_char(path, '/');
    Str directory = slash == STR_NOT_FOUND ? STR(".") : str_slice(path, 0, slash);
    for (size_t index = 0;; index++) {
        Error error = {0};
        const char *name = arena_printf(&file->arena, "data.%zu", index);
        Input *member = open_member(directory, name, &error);
        if (!member) {
            if (errno != ENOENT)
                file->unread_member = arena_printf(&file->arena, "%s (%s)", name, error.what);
            return;
        }
        vec_push(&file->members, member);
        vec_push(&file->streams, (PerfStream){member, 0, member->size});
    }
}

static bool read_file_header(PerfFile *file, const Input *input, Cursor whole, uint64_t header_size, Error *error) {
    uint64_t entry_size = cursor_u64(&whole);
    Cursor attrs = read_section(&whole, &whole);
    uint64_t data_offset = cursor_u64(&whole), data_size = cursor_u64(&whole);
    if (whole.failed || header_size < FEATURE_MAP_OFFSET || data_offset > input->size)
        return error_set_offset(error, 0, RECORD_AGAIN, "the perf.data header is cut short or damaged");
    if (!read_attrs(file, &whole, attrs, entry_size, error))
        return false;
    size_t attrs_end = (size_t)(attrs.bytes - whole.bytes) + attrs.size;
    read_early_features(file, cursor_at(&whole, attrs_end, data_offset - attrs_end));

    file->unfinished = data_size == 0;
    file->cut_short = data_size > input->size - data_offset;
    size_t end = file->unfinished || file->cut_short ? input->size : data_offset + data_size;
    vec_push(&file->streams, (PerfStream){input, data_offset, end});

    uint64_t map[FEATURE_WORDS];
    read_feature_map(cursor_at(&whole, FEATURE_MAP_OFFSET, header_size - FEATURE_MAP_OFFSET), map);
    if (!file->unfinished && !file->cut_short)
        read_features(file, &whole, map, end);
    if (!(map[0] >> FEATURE_DIRECTORY & 1))
        return true;
    if (input->path)
        add_thread_streams(file, input);
    if (file->streams.count == 1 && !file->unread_member)
        file->unread_member = arena_copy(&file->arena, STR("data.0 (it belongs beside this file)"));
    return true;
}

bool file_open(PerfFile *file, const Input *input, Error *error) {
    *file = (PerfFile){0};
    if (input->is_directory) {
        Input *header = open_member(str_from(input->path), "data", error);
        if (!header)
            return false;
        vec_push(&file->members, header);
        input = header;
    }
    if (!has_magic(input))
        return error_set_offset(error, 0, "leave out --format", "this is not a perf.data file");
    file->big_endian = input->bytes[0] == '2';
    if (!file->big_endian && input->bytes[7] != '2')
        return error_set(error, "convert it with `perf script`, or record with a newer perf",
                         "this is the legacy perf.data format, version 1");

    Cursor whole = {.bytes = input->bytes, .size = input->size, .position = 8, .big_endian = file->big_endian};
    uint64_t header_size = cursor_u64(&whole);
    file->piped = header_size == PIPE_HEADER_SIZE;
    if (!file->piped)
        return read_file_header(file, input, whole, header_size, error);
    vec_push(&file->streams, (PerfStream){input, PIPE_HEADER_SIZE, input->size});
    return true;
}

bool file_open_pipe(PerfFile *file, Str start, Error *error) {
    *file = (PerfFile){.big_endian = str_starts(start, "2ELIFREP")};
    Cursor header = {.bytes = (const uint8_t *)start.ptr, .size = start.len, .big_endian = file->big_endian};
    cursor_skip(&header, 8);
    file->piped = (file->big_endian || str_starts(start, "PERFILE2")) && cursor_u64(&header) == PIPE_HEADER_SIZE;
    return file->piped ||
           error_set_offset(error, 0, "record with `perf record -o -`", "this is not perf's pipe format");
}

void file_close(PerfFile *file) {
    for (size_t i = 0; i < file->members.count; i++)
        input_close(file->members.items[i]);
    vec_free(&file->members);
    vec_free(&file->streams);
    vec_free(&file->attrs);
    idmap_free(&file->attr_of_id);
    arena_free(&file->arena);
}
