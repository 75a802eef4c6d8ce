#include "loaders/formats/perf/tracepoints.h"

enum {
    MAGIC_SIZE = 10,
    LONGEST_NAME = 512
};

static Str read_block(Cursor *data) {
    return cursor_padded_string(data, cursor_u64(data));
}

// Steps over what comes before the events: the layouts of a page and of an event, and ftrace's own events.
static void skip_preamble(Cursor *data) {
    cursor_skip(data, MAGIC_SIZE);
    cursor_string(data); // The version.
    data->big_endian = cursor_u8(data);
    cursor_skip(data, 1 + sizeof(uint32_t)); // The sizes of a long and of a page.
    for (int i = 0; i < 2; i++) {
        cursor_string(data);
        read_block(data);
    }
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--)
        read_block(data);
}

// A description starts "name: sched_switch\nID: 317\n".
static void name_from(PerfFile *file, const IdMap *attr_of_id, Str system, Str description) {
    Str name = str_cut(&description, '\n'), number = str_cut(&description, '\n');
    uint64_t id;
    if (!str_eat(&name, "name: ") || !str_eat(&number, "ID: ") || !str_to_u64(number, 10, &id))
        return;
    uint32_t attr = idmap_get(attr_of_id, id);
    if (attr != NO_ID)
        file->attrs.items[attr].format = description;
    if (attr != NO_ID && !file->attrs.items[attr].name.len && system.len + name.len <= LONGEST_NAME)
        file->attrs.items[attr].name =
            str_from(arena_printf(&file->arena, "%.*s:%.*s", STR_ARG(system), STR_ARG(name)));
}

void tracepoints_name(PerfFile *file) {
    IdMap attr_of_id = {0};
    for (uint32_t i = 0; i < file->attrs.count; i++)
        if (attr_is_tracepoint(&file->attrs.items[i]))
            idmap_set(&attr_of_id, file->attrs.items[i].config, i);
    Cursor data = file->features[FEATURE_TRACING_DATA];
    skip_preamble(&data);
    for (uint32_t systems = cursor_u32(&data); systems && !data.failed; systems--) {
        Str system = cursor_string(&data);
        for (uint32_t left = cursor_u32(&data); left && !data.failed; left--)
            name_from(file, &attr_of_id, system, read_block(&data));
    }
    idmap_free(&attr_of_id);
}

// A line reads "\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;".
TracepointField tracepoints_field(Str format, const char *name) {
    while (format.len) {
        Str line = str_cut(&format, '\n'), declaration = str_cut(&line, ';');
        Str offset = str_trim(str_cut(&line, ';')), size = str_trim(str_cut(&line, ';'));
        uint64_t at, bytes;
        if (str_eat_suffix(&declaration, name) && str_ends(declaration, " ") && str_eat(&offset, "offset:") &&
            str_eat(&size, "size:") && str_to_u64(offset, 10, &at) && str_to_u64(size, 10, &bytes) &&
            at <= UINT16_MAX && bytes <= sizeof(uint64_t))
            return (TracepointField){(uint32_t)at, (uint32_t)bytes};
    }
    return (TracepointField){0};
}

uint64_t tracepoints_read(TracepointField field, Cursor raw) {
    cursor_skip(&raw, field.offset);
    if (field.size == 8)
        return cursor_u64(&raw);
    if (field.size == 4)
        return cursor_u32(&raw);
    return field.size == 2 ? cursor_u16(&raw) : cursor_u8(&raw);
}

// Its feature lists the events as lines of name, type and configuration.
bool tracepoints_is_simpleperf_switch(const PerfFile *file, const PerfAttr *attr) {
    static const char PREFIX[] = "sched:sched_switch,2,";
    Cursor feature = file->features[FEATURE_SIMPLEPERF_INFO];
    Str info = {(const char *)feature.bytes, feature.size};
    size_t at = attr_is_tracepoint(attr) ? str_find(info, PREFIX) : STR_NOT_FOUND;
    if (at == STR_NOT_FOUND)
        return false;
    info = str_skip(info, at + strlen(PREFIX));
    info = str_cut(&info, '\0');
    uint64_t config;
    return str_to_u64(str_cut(&info, '\n'), 10, &config) && config == attr->config;
}
