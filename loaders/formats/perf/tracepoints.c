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
