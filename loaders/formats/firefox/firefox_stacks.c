#include "loaders/formats/firefox/firefox_stacks.h"

// Recent versions have no nulls in their columns. These flags say which cells have a value.
enum {
    FRAME_IS_INLINED = 1 << 0,
    FRAME_HAS_ADDRESS = 1 << 1,
    FRAME_HAS_LINE = 1 << 4,
    FUNCTION_HAS_RESOURCE = 1 << 2,
    FUNCTION_HAS_SOURCE = 1 << 3,
};

#define UNUSABLE_STACK (NO_ID - 1)

struct FirefoxStacks {
    Libraries *libraries;
    Builder *builder;
    const FirefoxStrings *strings;
    const FirefoxColumn *columns[FIREFOX_COLUMNS];

    // For each row, or NO_ID until it is needed. The address of a frame that has a callee lies inside the call.
    LocationId *leaf_locations, *caller_locations;
    StackId *caller_stacks;
    size_t frame_count;
    IdVec path;
};

static bool has_column(const FirefoxStacks *stacks, FirefoxColumnId column) {
    return stacks->columns[column]->items;
}

FirefoxStacks *firefox_stacks_new(const FirefoxObject *owner, const FirefoxObject *shared, Libraries *libraries) {
    FirefoxStacks *stacks = memory_zeroed(1, sizeof *stacks);
    stacks->libraries = libraries;
    stacks->builder = libraries->load->builder;
    stacks->strings = owner->strings.count ? &owner->strings : &shared->strings;
    for (size_t id = 0; id < FIREFOX_COLUMNS; id++)
        stacks->columns[id] = owner->columns[id].items ? &owner->columns[id] : &shared->columns[id];
    stacks->frame_count = stacks->columns[has_column(stacks, FRAME_TEXT) ? FRAME_TEXT : FRAME_FUNCTION]->count;
    stacks->leaf_locations = ids_new(stacks->frame_count);
    stacks->caller_locations = ids_new(stacks->frame_count);
    stacks->caller_stacks = ids_new(stacks->columns[STACK_FRAME]->count);
    return stacks;
}

static uint32_t index_at(const FirefoxStacks *stacks, FirefoxColumnId column, uint32_t row) {
    return firefox_index(stacks->columns[column], row);
}

static Str string_at(const FirefoxStacks *stacks, uint32_t index) {
    return index < stacks->strings->count ? stacks->strings->items[index] : STR("");
}

// Without a column of flags, every cell counts.
static uint32_t flagged_index(const FirefoxStacks *stacks, FirefoxColumnId column, uint32_t row, FirefoxColumnId flags,
                              uint32_t flag) {
    return index_at(stacks, flags, row) & flag ? index_at(stacks, column, row) : NO_ID;
}

// Code that has no name goes by its address.
static bool spells_address(Str name, uint64_t *address) {
    return str_eat(&name, "0x") && str_to_u64(name, 16, address);
}

static Location with_name(const FirefoxStacks *stacks, Location location, Str name, Str file, uint32_t line) {
    location.name = builder_string(stacks->builder, name);
    location.file = builder_string(stacks->builder, file);
    location.line = line == NO_ID ? 0 : line;
    location.cause = name.len ? CAUSE_NONE : CAUSE_UNNAMED_IN_INPUT;
    return location;
}

static Location processed_location(FirefoxStacks *stacks, uint32_t frame) {
    uint32_t function = index_at(stacks, FRAME_FUNCTION, frame);
    uint32_t address = flagged_index(stacks, FRAME_ADDRESS, frame, FRAME_FLAGS, FRAME_HAS_ADDRESS);
    uint32_t resource = flagged_index(stacks, FUNCTION_RESOURCE, function, FUNCTION_FLAGS, FUNCTION_HAS_RESOURCE);
    uint32_t library = has_column(stacks, FRAME_LIBRARY)
                           ? flagged_index(stacks, FRAME_LIBRARY, frame, FRAME_FLAGS, FRAME_HAS_ADDRESS)
                           : index_at(stacks, RESOURCE_LIBRARY, resource);
    Str name = string_at(stacks, index_at(stacks, FUNCTION_NAME, function));
    uint64_t spelled;
    if (spells_address(name, &spelled))
        return address == NO_ID || library == NO_ID ? libraries_relative(stacks->libraries, NO_ID, spelled)
                                                    : libraries_relative(stacks->libraries, library, address);
    Location location = libraries_location(stacks->libraries, library);
    uint32_t depth = index_at(stacks, FRAME_INLINE_DEPTH, frame), flags = index_at(stacks, FRAME_FLAGS, frame);
    if ((depth != NO_ID && depth > 0) || (flags != NO_ID && flags & FRAME_IS_INLINED))
        location.flags |= FRAME_INLINED;
    uint32_t source = flagged_index(stacks, FUNCTION_SOURCE, function, FUNCTION_FLAGS, FUNCTION_HAS_SOURCE);
    uint32_t file = source == NO_ID ? index_at(stacks, FUNCTION_FILE, function) : index_at(stacks, SOURCE_FILE, source);
    uint32_t line = flagged_index(stacks, FRAME_LINE, frame, FRAME_FLAGS, FRAME_HAS_LINE);
    return with_name(stacks, location, name, string_at(stacks, file), line);
}

// Takes ":12" off the end.
static bool eat_number(Str *text, uint64_t *number) {
    size_t colon = str_find_last_char(*text, ':');
    if (colon == STR_NOT_FOUND || !str_to_u64(str_skip(*text, colon + 1), 10, number))
        return false;
    *text = str_slice(*text, 0, colon);
    return true;
}

// A Gecko frame is one text: an address, a label, or "function (script:line:column)".
static Location gecko_location(FirefoxStacks *stacks, uint32_t frame, bool is_caller) {
    Str text = string_at(stacks, index_at(stacks, FRAME_TEXT, frame));
    uint64_t address, line = 0;
    if (spells_address(text, &address))
        return libraries_absolute(stacks->libraries, is_caller && address ? address - 1 : address);
    size_t opening = str_find(text, " (");
    Str script = opening == STR_NOT_FOUND ? (Str){0} : str_skip(text, opening + 2);
    if (!str_eat_suffix(&script, ")") || !eat_number(&script, &line))
        return with_name(stacks, (Location){.module = NO_ID}, text, (Str){0}, 0);
    eat_number(&script, &line);
    Module module = {.kind = MODULE_LABEL, .path = builder_string(stacks->builder, script)};
    Location location = {.module = builder_module(stacks->builder, &module)};
    return with_name(stacks, location, str_slice(text, 0, opening), script, (uint32_t)line);
}

// NO_ID if the row has no frame.
static LocationId location_of(FirefoxStacks *stacks, uint32_t row, bool is_caller) {
    uint32_t frame = index_at(stacks, STACK_FRAME, row);
    if (frame >= stacks->frame_count)
        return NO_ID;
    LocationId *known = &(is_caller ? stacks->caller_locations : stacks->leaf_locations)[frame];
    if (*known == NO_ID) {
        Location location = has_column(stacks, FRAME_TEXT) ? gecko_location(stacks, frame, is_caller)
                                                           : processed_location(stacks, frame);
        if (is_caller && location.flags & LOCATION_HAS_ADDRESS)
            location.flags |= LOCATION_RETURN;
        *known = builder_location(stacks->builder, &location);
    }
    return *known;
}

// A prefix comes before its row, which also rules out a loop. NO_ID at a root.
static uint32_t prefix_of(const FirefoxStacks *stacks, uint32_t row) {
    if (!has_column(stacks, STACK_PREFIX_OFFSET)) {
        uint32_t prefix = index_at(stacks, STACK_PREFIX, row);
        return prefix == NO_ID || prefix < row ? prefix : UNUSABLE_STACK;
    }
    uint32_t offset = index_at(stacks, STACK_PREFIX_OFFSET, row);
    if (offset == 0)
        return NO_ID;
    return offset <= row ? row - offset : UNUSABLE_STACK;
}

static StackId extend(FirefoxStacks *stacks, StackId parent, uint32_t row, bool is_caller) {
    LocationId location = parent == UNUSABLE_STACK ? NO_ID : location_of(stacks, row, is_caller);
    return location == NO_ID ? UNUSABLE_STACK : builder_stack(stacks->builder, parent, location);
}

StackId firefox_stacks_get(FirefoxStacks *stacks, uint32_t row) {
    if (row >= stacks->columns[STACK_FRAME]->count)
        return NO_ID;
    uint32_t above = prefix_of(stacks, row);
    for (; above < UNUSABLE_STACK && stacks->caller_stacks[above] == NO_ID; above = prefix_of(stacks, above))
        vec_push(&stacks->path, above);
    StackId stack = above < UNUSABLE_STACK ? stacks->caller_stacks[above] : above;
    while (stacks->path.count) {
        uint32_t caller = vec_pop(&stacks->path);
        stack = stacks->caller_stacks[caller] = extend(stacks, stack, caller, true);
    }
    stack = extend(stacks, stack, row, false);
    return stack == UNUSABLE_STACK ? NO_ID : stack;
}

void firefox_stacks_free(FirefoxStacks *stacks) {
    if (!stacks)
        return;
    free(stacks->leaf_locations);
    free(stacks->caller_locations);
    free(stacks->caller_stacks);
    vec_free(&stacks->path);
    free(stacks);
}
