#include "loaders/formats/pprof/pprof_tables.h"

#include "core/base/utf8.h"
#include "core/query/full_tree.h"
#include "loaders/binaries/binaries.h"
#include "loaders/formats/pprof/pprof_schema.h"
#include "loaders/formats/pprof/protobuf.h"

#include <zlib.h>

static bool has_parallel_work(const Recording *recording) {
    for (size_t i = 0; i < recording->locations.count; i++)
        if (recording->locations.items[i].flags & FRAME_PARALLEL)
            return true;
    return false;
}

PprofTables pprof_tables_new(const Profile *profile) {
    return (PprofTables){.profile = profile,
                         .has_parallel_work = has_parallel_work(profile->recording),
                         .mapping_ids = memory_zeroed(profile->recording->modules.count, sizeof(uint32_t)),
                         .whole_locations = memory_zeroed(profile->recording->locations.count, sizeof(uint32_t))};
}

uint32_t pprof_tables_string(PprofTables *tables, const char *text) {
    Str rest = str_from(text);
    if (utf8_valid(rest))
        return strpool_add(&tables->strings, rest);
    StrBuf valid = {0};
    while (rest.len) {
        uint32_t character = utf8_next(&rest);
        utf8_add(&valid, character == UTF8_INVALID ? 0xfffd : character);
    }
    StrId id = strpool_add(&tables->strings, strbuf_str(&valid));
    strbuf_free(&valid);
    return id;
}

static uint32_t find_mapping(PprofTables *tables, const Location *location) {
    if (location->module == NO_ID)
        return 0;
    uint32_t *id = &tables->mapping_ids[location->module];
    if (!*id) {
        vec_push(&tables->mappings, (PprofMapping){.module = location->module});
        *id = (uint32_t)tables->mappings.count;
    }
    PprofMapping *mapping = &tables->mappings.items[*id - 1];
    mapping->last_address = MAX(mapping->last_address, location->address);
    return *id;
}

// pprof keeps the file with the function, so one whose lines lie in several files has a row for each.
static uint32_t find_function(PprofTables *tables, Frame frame) {
    uint32_t fresh = (uint32_t)tables->functions.count + 1;
    uint32_t id = idmap_intern(&tables->function_ids, hash_pair(frame.function, frame.file), fresh);
    if (id == fresh)
        vec_push(&tables->functions, frame);
    return id;
}

static uint32_t find_group(PprofTables *tables, Frame frame) {
    const Function *function = symbols_function(tables->profile->symbols, frame.function);
    uint64_t key = hash_pair(function->remark, (uint32_t)frame.flags << 8 | function->cause);
    uint32_t group =
        idmap_intern(&tables->group_ids, key | (uint64_t)function->wait << 24, (uint32_t)tables->groups.count);
    if (group == tables->groups.count)
        vec_push(&tables->groups, (FrameGroup){.example = frame});
    return group;
}

// `frames` are of one location, innermost first.
static uint32_t intern_location(PprofTables *tables, const PlacedFrame *frames, size_t count) {
    Location location = {.module = NO_ID};
    if (frames->location != NO_ID)
        location = tables->profile->recording->locations.items[frames->location];
    Frame outermost = frames[count - 1].frame;
    outermost.flags |= (uint16_t)(location.flags & ~FRAME_SHOWN_FLAGS);
    uint32_t group = find_group(tables, outermost);

    StrBuf *key = &tables->message;
    strbuf_add(key, (Str){(const char *)&group, sizeof group});
    proto_add_number(key, PPROF_LOCATION_MAPPING, find_mapping(tables, &location));
    proto_add_number(key, PPROF_LOCATION_ADDRESS, location.address);
    for (size_t i = 0; i < count; i++) {
        proto_add_number(&tables->part, PPROF_LINE_FUNCTION, find_function(tables, frames[i].frame));
        proto_add_number(&tables->part, PPROF_LINE_NUMBER, frames[i].frame.line);
        proto_add_message(key, PPROF_LOCATION_LINE, &tables->part);
    }
    size_t known = strpool_size(&tables->locations);
    StrId id = strpool_add(&tables->locations, strbuf_str(key));
    if (id == known) {
        uint32_t rank = frames->location == NO_ID ? NO_ID : tables->profile->symbols->runs[frames->location].first;
        vec_push(&tables->order, hash_pair(rank, id));
        vec_push(&tables->groups.items[group].locations, id);
    }
    strbuf_truncate(key, 0);
    return id;
}

// Takes the frames that have been gathered for one location, if there are any.
static void flush_location(PprofTables *tables, StrBuf *out) {
    size_t count = tables->frames.count;
    if (!count)
        return;
    LocationId location = tables->frames.items->location;
    uint32_t id = intern_location(tables, tables->frames.items, count);
    if (location != NO_ID && count == tables->profile->symbols->runs[location].count)
        tables->whole_locations[location] = id;
    proto_add_varint(out, id);
    tables->frames.count = 0;
}

static KeptStack add_whole_stack(PprofTables *tables, StackId stack, StrBuf *out) {
    const Recording *recording = tables->profile->recording;
    const Symbols *symbols = tables->profile->symbols;
    KeptStack kept = {.has_leaf = true};
    for (; stack != NO_ID; stack = recording->stacks.items[stack].parent) {
        LocationId location = recording->stacks.items[stack].location;
        kept.parallel |= tables->has_parallel_work && recording->locations.items[location].flags & FRAME_PARALLEL;
        if (tables->whole_locations[location]) {
            proto_add_varint(out, tables->whole_locations[location]);
            continue;
        }
        FrameRun run = symbols->runs[location];
        for (uint32_t i = run.count; i > 0; i--)
            vec_push(&tables->frames, (PlacedFrame){location, symbols->frames.items[run.first + i - 1]});
        flush_location(tables, out);
    }
    return kept;
}

// Transforms only ever take frames away, so the path to the sample's node is a subsequence of its stack, but for a leaf
// that stands for what was hidden. Matching the two from the leaf keeps the addresses and lines, which the tree lacks.
static KeptStack add_transformed_stack(PprofTables *tables, const Analysis *analysis, size_t sample, NodeId node,
                                       StrBuf *out) {
    StackId leaf = analysis_event(analysis)->stack[sample];
    const Stack *stacks = tables->profile->recording->stacks.items;
    const Symbols *symbols = tables->profile->symbols;
    const Shape *shape = analysis->shape;
    KeptStack kept = {0};
    if (shape->function[node] == FUNCTION_ALL_HIDDEN) {
        vec_push(&tables->frames, (PlacedFrame){NO_ID, {.function = FUNCTION_ALL_HIDDEN, .flags = FRAME_HIDDEN}});
        flush_location(tables, out);
        node = shape->parent[node];
    }
    for (StackId stack = leaf; stack != NO_ID; stack = stacks[stack].parent) {
        FrameRun run = symbols->runs[stacks[stack].location];
        for (uint32_t i = run.count; i > 0; i--) {
            Frame frame = symbols->frames.items[run.first + i - 1];
            if (symbols_function(symbols, frame.function)->wait) // The tree has the kind that the names tell.
                frame.function = analysis->full->shape.function[analysis->full->sides[MAIN_SERIES].nodes[sample]];
            bool is_outermost = i == 1 && stacks[stack].parent == NO_ID;
            bool is_shown = analysis->query.inlines || !(frame.flags & FRAME_INLINED) || is_outermost;
            if (!is_shown || frame.function != shape->function[node])
                continue;
            vec_push(&tables->frames, (PlacedFrame){stacks[stack].location, frame});
            kept.has_leaf |= stack == leaf;
            kept.parallel |= frame.flags & FRAME_PARALLEL;
            node = shape->parent[node];
        }
        flush_location(tables, out);
    }
    return kept;
}

KeptStack pprof_tables_add_stack(PprofTables *tables, const Analysis *analysis, size_t sample, NodeId node,
                                 StrBuf *out) {
    const Event *event = analysis_event(analysis);
    if (analysis->query.inlines && !analysis->query.transforms.count && !event_traits(event)->has_waits)
        return add_whole_stack(tables, event->stack[sample], out);
    return add_transformed_stack(tables, analysis, sample, node, out);
}

uint32_t pprof_tables_stack_string(PprofTables *tables, StackId stack) {
    uint32_t id = idmap_get(&tables->stack_strings, stack);
    if (id != NO_ID)
        return id;
    StrBuf packed = {0}, text = {0};
    ProtoNumbers ids = {0};
    add_whole_stack(tables, stack, &packed);
    proto_collect((ProtoField){.has_bytes = true, .bytes = cursor_make(packed.ptr, packed.len)}, &ids);
    for (size_t i = 0; i < ids.count; i++)
        strbuf_printf(&text, "%u ", (uint32_t)ids.items[i]);
    id = pprof_tables_string(tables, strbuf_text(&text));
    idmap_set(&tables->stack_strings, stack, id);
    strbuf_free(&packed);
    strbuf_free(&text);
    vec_free(&ids);
    return id;
}

static void add_row(PprofTables *tables, unsigned field, StrBuf *out, uint32_t *crc) {
    *crc = (uint32_t)crc32_z(*crc, (const uint8_t *)tables->message.ptr, tables->message.len);
    proto_add_message(out, field, &tables->message);
}

// Every mapping starts at 0, so that an address in the file is ours unchanged. All claim to be named already, or pprof
// would name the gaps after the nearest exported symbol.
static void encode_mapping(PprofTables *tables, size_t index, StrBuf *out, uint32_t *crc) {
    const Recording *recording = tables->profile->recording;
    PprofMapping mapping = tables->mappings.items[index];
    const Module *module = &recording->modules.items[mapping.module];
    char build_id[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&mapping.build_id, build_id);
    StrBuf *message = &tables->message;
    proto_add_number(message, PPROF_ID, index + 1);
    proto_add_number(message, PPROF_MAPPING_LIMIT, MAX(mapping.last_address, mapping.last_address + 1));
    proto_add_number(
        message, PPROF_MAPPING_PATH,
        pprof_tables_string(tables, recording_text(recording, module->path ? module->path : module->name)));
    proto_add_number(message, PPROF_MAPPING_BUILD_ID, pprof_tables_string(tables, build_id));
    for (unsigned field = PPROF_MAPPING_HAS_FUNCTIONS; field <= PPROF_MAPPING_HAS_INLINES; field++)
        proto_add_number(message, field, true);
    add_row(tables, PPROF_MAPPING, out, crc);
}

// perf records no build id for a file that no sample ended in, nor any in a pipe. While the file that ran is still at
// hand, its own is taken, as the snapshot could otherwise never be named.
static void find_build_ids(PprofTables *tables) {
    const Recording *recording = tables->profile->recording;
    Binaries *binaries = tables->profile->symbols->binaries;
    for (size_t i = 0; i < tables->mappings.count; i++) {
        PprofMapping *mapping = &tables->mappings.items[i];
        const Module *module = &recording->modules.items[mapping->module];
        mapping->build_id = module->build_id;
        if (!binaries || module->build_id.length || module->kind != MODULE_ELF)
            continue;
        Binary *binary = binaries_get(binaries, recording, module);
        if (binary_cause(binary) == CAUSE_NONE)
            mapping->build_id = binary_build_id(binary);
    }
}

// pprof takes the first mapping for the program.
static size_t find_program(const PprofTables *tables) {
    const Recording *recording = tables->profile->recording;
    for (size_t i = 0; i < tables->mappings.count; i++) {
        const Module *module = &recording->modules.items[tables->mappings.items[i].module];
        Str name = strpool_str(&recording->strings, module->name);
        if ((module->kind == MODULE_ELF && !str_contains(name, ".so")) || str_ends_nocase(name, ".exe"))
            return i;
    }
    return 0;
}

// There is no system name: given one that equals the name, pprof strips the name of everything in angle brackets.
static void encode_function(PprofTables *tables, size_t index, StrBuf *out, uint32_t *crc) {
    const Symbols *symbols = tables->profile->symbols;
    Frame frame = tables->functions.items[index];
    proto_add_number(&tables->message, PPROF_ID, index + 1);
    proto_add_number(&tables->message, PPROF_FUNCTION_NAME,
                     pprof_tables_string(tables, symbols_name(symbols, frame.function)));
    proto_add_number(&tables->message, PPROF_FUNCTION_FILE,
                     pprof_tables_string(tables, symbols_text(symbols, frame.file)));
    add_row(tables, PPROF_FUNCTION, out, crc);
}

// A function takes its file from the first of its frames, so locations keep the order in which they were named.
static int compare_ranks(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint32_t pprof_tables_encode(PprofTables *tables, StrBuf *out) {
    uint32_t crc = 0;
    size_t program = find_program(tables);
    find_build_ids(tables);
    for (size_t i = 0; i < tables->mappings.count; i++)
        encode_mapping(tables, (program + i) % tables->mappings.count, out, &crc);
    vec_sort(&tables->order, compare_ranks);
    for (size_t i = 0; i < tables->order.count; i++) {
        StrId id = (StrId)tables->order.items[i];
        proto_add_number(&tables->message, PPROF_ID, id);
        strbuf_add(&tables->message, str_skip(strpool_str(&tables->locations, id), sizeof(uint32_t)));
        add_row(tables, PPROF_LOCATION, out, &crc);
    }
    for (size_t i = 0; i < tables->functions.count; i++)
        encode_function(tables, i, out, &crc);
    return crc;
}

void pprof_tables_free(PprofTables *tables) {
    strpool_free(&tables->strings);
    vec_free(&tables->mappings);
    free(tables->mapping_ids);
    strpool_free(&tables->locations);
    vec_free(&tables->order);
    free(tables->whole_locations);
    vec_free(&tables->functions);
    idmap_free(&tables->function_ids);
    for (size_t i = 0; i < tables->groups.count; i++)
        vec_free(&tables->groups.items[i].locations);
    vec_free(&tables->groups);
    idmap_free(&tables->group_ids);
    idmap_free(&tables->stack_strings);
    vec_free(&tables->frames);
    strbuf_free(&tables->message);
    strbuf_free(&tables->part);
}
