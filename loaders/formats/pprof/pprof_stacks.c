#include "loaders/formats/pprof/pprof_stacks.h"

#include "core/base/bounds.h"

#define MOST_SEEN_BYTES ((size_t)64 << 20)

// A string of the file, as a builder string.
static StrId keep_string(PprofStacks *stacks, uint64_t index) {
    StrId id = idmap_get(&stacks->strings, index);
    if (id == NO_ID) {
        id = builder_string(stacks->builder, pprof_file_string(stacks->file, index));
        idmap_set(&stacks->strings, index, id);
    }
    return id;
}

// Returns the row's index and fills `fields` with its numbers, or returns NO_ID and zeroes them.
static uint32_t read_row(PprofStacks *stacks, const PprofTable *table, uint64_t id, uint64_t *fields, size_t count) {
    uint32_t row = idmap_get(&table->by_id, id);
    proto_read_numbers(row == NO_ID ? (Cursor){0} : table->rows.items[row], fields, count);
    if (row == NO_ID && id != 0)
        stacks->missing++;
    return row;
}

// Only a file can be looked up: nothing in another tool's profile says which boot a kernel address belongs to.
static ModuleId foreign_module(PprofStacks *stacks, const uint64_t *mapping) {
    Str path = pprof_file_string(stacks->file, mapping[PPROF_MAPPING_PATH]);
    Module module = {.kind = MODULE_LABEL, .path = keep_string(stacks, mapping[PPROF_MAPPING_PATH])};
    BuildId build_id = {0};
    if (build_id_from_hex(pprof_file_string(stacks->file, mapping[PPROF_MAPPING_BUILD_ID]), &build_id))
        module.build_id = build_id;
    if (str_starts(path, "[kernel") || str_ends(path, ".ko") || str_is(str_basename(path), "vmlinux"))
        module.flags = MODULE_IN_KERNEL;
    else if (module.build_id.length ? !str_starts(path, "[") : str_starts(path, "/") && !str_starts(path, "//"))
        module.kind = MODULE_ELF;
    return path.len || module.build_id.length ? builder_module(stacks->builder, &module) : NO_ID;
}

// The module and the address, which becomes an offset in the mapped file.
static Location read_place(PprofStacks *stacks, const uint64_t *fields) {
    uint64_t mapping[PPROF_MAPPING_FIELDS];
    uint32_t row =
        read_row(stacks, &stacks->file->mappings, fields[PPROF_LOCATION_MAPPING], mapping, COUNT_OF(mapping));
    Location place = {.address = fields[PPROF_LOCATION_ADDRESS], .module = NO_ID};
    if (stacks->snapshot) {
        place.module = row == NO_ID ? NO_ID : stacks->snapshot->modules[row];
        return place;
    }
    place.flags = place.address ? LOCATION_HAS_ADDRESS : 0;
    place.module = row == NO_ID ? NO_ID : idmap_get(&stacks->modules, row);
    if (row != NO_ID && place.module == NO_ID) {
        place.module = foreign_module(stacks, mapping);
        if (place.module != NO_ID)
            idmap_set(&stacks->modules, row, place.module);
    }
    if (place.address && place.module != NO_ID && builder_module_row(stacks->builder, place.module)->kind == MODULE_ELF)
        place.address += mapping[PPROF_MAPPING_OFFSET] - mapping[PPROF_MAPPING_START];
    return place;
}

static void name_foreign(PprofStacks *stacks, Location *location, uint64_t name) {
    LocationId id = idmap_get(&stacks->names, name);
    if (id == NO_ID) {
        Location named = {.module = NO_ID};
        marks_name_foreign(stacks->builder, &named, pprof_file_string(stacks->file, name));
        id = builder_location(stacks->builder, &named);
        idmap_set(&stacks->names, name, id);
    }
    location->name = builder_recording(stacks->builder)->locations.items[id].name;
    location->cause = builder_recording(stacks->builder)->locations.items[id].cause;
}

static LocationId read_line(PprofStacks *stacks, Location location, uint32_t row, Cursor message) {
    uint64_t line[PPROF_LINE_FIELDS], function[PPROF_FUNCTION_FIELDS];
    proto_read_numbers(message, line, COUNT_OF(line));
    uint32_t function_row =
        read_row(stacks, &stacks->file->functions, line[PPROF_LINE_FUNCTION], function, COUNT_OF(function));
    location.file = keep_string(stacks, function[PPROF_FUNCTION_FILE]);
    location.line = line[PPROF_LINE_NUMBER] < NO_ID ? (uint32_t)line[PPROF_LINE_NUMBER] : 0;
    if (stacks->snapshot && function_row != NO_ID) {
        location.defined_in = stacks->snapshot->functions[function_row].defined_in;
        location.traits = stacks->snapshot->functions[function_row].traits;
    }
    if (stacks->snapshot && row != NO_ID) {
        location.name = keep_string(stacks, function[PPROF_FUNCTION_NAME]);
        return marks_restore(stacks->builder, location, stacks->snapshot->marks[row]);
    }
    uint64_t name = function[PPROF_FUNCTION_NAME];
    name_foreign(stacks, &location, name ? name : function[PPROF_FUNCTION_SYSTEM_NAME]);
    return builder_location(stacks->builder, &location);
}

static uint32_t count_lines(Cursor message) {
    uint32_t count = 0;
    for (ProtoField field; proto_next(&message, &field) && count <= LIMIT_STACK_DEPTH;)
        if (field.number == PPROF_LOCATION_LINE)
            count++;
    return count;
}

static void read_location(PprofStacks *stacks, uint64_t id) {
    uint64_t fields[PPROF_LOCATION_FIELDS];
    uint32_t row = read_row(stacks, &stacks->file->locations, id, fields, COUNT_OF(fields));
    Cursor message = row == NO_ID ? (Cursor){0} : stacks->file->locations.rows.items[row];
    Location place = read_place(stacks, fields);
    uint32_t left = count_lines(message);
    vec_push(&stacks->frames, MAX(left, 1));
    if (!left)
        vec_push(&stacks->frames, read_line(stacks, place, row, (Cursor){0}));
    for (ProtoField field; left && proto_next(&message, &field);) {
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        Location location = place;
        location.flags |= --left ? FRAME_INLINED : 0;
        vec_push(&stacks->frames, read_line(stacks, location, row, field.bytes));
    }
}

static uint32_t find_run(PprofStacks *stacks, uint64_t id) {
    uint32_t start = idmap_intern(&stacks->runs, id, (uint32_t)stacks->frames.count);
    if (start == stacks->frames.count)
        read_location(stacks, id);
    return start;
}

void pprof_stacks_read_all(PprofStacks *stacks) {
    for (size_t i = 0; i < stacks->file->locations.rows.count; i++) {
        uint64_t fields[PPROF_ID + 1];
        proto_read_numbers(stacks->file->locations.rows.items[i], fields, COUNT_OF(fields));
        find_run(stacks, fields[PPROF_ID]);
    }
}

static StackId push_location(PprofStacks *stacks, StackId stack, uint64_t id) {
    uint32_t start = find_run(stacks, id);
    for (uint32_t i = stacks->frames.items[start]; i > 0; i--)
        stack = builder_stack(stacks->builder, stack, stacks->frames.items[start + i]);
    return stack;
}

static StackId build_stack(PprofStacks *stacks, const ProtoNumbers *ids) {
    size_t depth = 0;
    while (depth < MIN(ids->count, stacks->last.count) &&
           stacks->last.items[depth].location == ids->items[ids->count - 1 - depth])
        depth++;
    stacks->last.count = depth;
    StackId stack = depth ? vec_last(&stacks->last).stack : NO_ID;
    for (Error too_deep; depth < ids->count && builder_check(stacks->builder, &too_deep); depth++) {
        uint64_t id = ids->items[ids->count - 1 - depth];
        stack = push_location(stacks, stack, id);
        vec_push(&stacks->last, (PprofStep){id, stack});
    }
    return stack;
}

// A profile with times has a row for each sample, so its stacks repeat.
bool pprof_stacks_find(PprofStacks *stacks, Str packed, StackId *stack) {
    StrId seen = strpool_find(&stacks->seen, packed);
    if (seen != NO_ID) {
        *stack = seen ? stacks->seen_stacks.items[seen - 1] : NO_ID;
        return true;
    }
    stacks->ids.count = 0;
    if (!proto_collect((ProtoField){.has_bytes = true, .bytes = cursor_make(packed.ptr, packed.len)}, &stacks->ids))
        return false;
    *stack = build_stack(stacks, &stacks->ids);
    if (packed.len && stacks->seen_bytes < MOST_SEEN_BYTES) {
        strpool_add(&stacks->seen, packed);
        vec_push(&stacks->seen_stacks, *stack);
        stacks->seen_bytes += packed.len;
    }
    return true;
}

void pprof_stacks_free(PprofStacks *stacks) {
    vec_free(&stacks->ids);
    strpool_free(&stacks->seen);
    vec_free(&stacks->seen_stacks);
    idmap_free(&stacks->modules);
    idmap_free(&stacks->runs);
    vec_free(&stacks->frames);
    idmap_free(&stacks->strings);
    idmap_free(&stacks->names);
    vec_free(&stacks->last);
}
