#include "loaders/formats/stacks/perf_script_stack.h"

#include "core/base/bounds.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/formats/stacks/perf_script_lines.h"
#include "loaders/input/numbers.h"

#define KERNEL_ADDRESSES 0xffff800000000000u

static bool is_jit_map(Str file) {
    return str_starts(str_basename(file), "perf-") && str_ends(file, ".map");
}

static bool is_kernel_file(Str file) {
    Str name = str_basename(file);
    return str_starts(file, "[kernel.") || str_starts(name, "vmlinux") || str_ends(name, ".ko") ||
           str_contains(name, ".ko.");
}

// Nothing identifies the file, and an address is an offset in some versions of perf only, so none is looked up.
static ModuleId add_module(Builder *builder, Str file) {
    if (!file.len || str_is(file, "[unknown]"))
        return NO_ID;
    Module module = {.kind = MODULE_LABEL, .flags = str_eat_suffix(&file, " (deleted)") ? MODULE_DELETED : 0};
    module.flags |= is_kernel_file(file) ? MODULE_IN_KERNEL : 0;
    module.path = builder_string(builder, file);
    return builder_module(builder, &module);
}

static void add_location(ScriptStack *stack, Location location) {
    vec_push(&stack->locations, location);
    vec_push(&stack->location_ids, NO_ID);
}

static void add_named(ScriptStack *stack, Location location, Str symbol) {
    strbuf_truncate(&stack->name, 0);
    demangle(&stack->name, symbol);
    location.name = builder_string(stack->builder, stack->name.len ? strbuf_str(&stack->name) : symbol);
    add_location(stack, location);
}

// perf-map-agent joins Java's inlined methods as "La;::f->Lb;::g".
static void add_inline_chain(ScriptStack *stack, Location location, Str symbol) {
    size_t at;
    for (size_t depth = 1; depth < LIMIT_INLINE_DEPTH && (at = str_find(symbol, "->")) != STR_NOT_FOUND; depth++) {
        Str method = str_slice(symbol, 0, at);
        if ((!str_contains(method, "::") && !str_contains(method, ";.")) || str_ends(method, "operator"))
            break;
        add_named(stack, location, method);
        location.flags |= FRAME_INLINED;
        symbol = str_skip(symbol, at + 2);
    }
    add_named(stack, location, symbol);
}

static Cause unnamed_cause(const ScriptFrame *frame) {
    if (is_jit_map(frame->file))
        return CAUSE_JIT_NO_MAP;
    if (str_is(frame->file, "[unknown]"))
        return frame->address >= KERNEL_ADDRESSES ? CAUSE_KERNEL_HIDDEN : CAUSE_NO_MAPPING;
    return CAUSE_UNNAMED_IN_INPUT;
}

static void add_locations(ScriptStack *stack, const ScriptFrame *frame, ModuleId module) {
    Location location = {.module = module};
    bool is_jit = is_jit_map(frame->file) || str_starts(str_basename(frame->file), "jitted-");
    location.flags = (uint16_t)((is_jit ? FRAME_JIT : 0) | (frame->address >= KERNEL_ADDRESSES ? FRAME_KERNEL : 0));
    if (!frame->symbol.len || str_is(frame->symbol, "[unknown]")) {
        location.address = frame->address;
        location.flags |= frame->has_address ? LOCATION_HAS_ADDRESS : 0;
        location.cause = (uint8_t)unnamed_cause(frame);
        add_location(stack, location);
    } else if (is_jit) {
        add_inline_chain(stack, location, frame->symbol);
    } else {
        add_named(stack, location, frame->symbol);
    }
}

static void add_call(ScriptStack *stack, StrId text) {
    // The builder refuses a stack that is too deep, so there is no need to keep more.
    if (stack->calls.count <= LIMIT_STACK_DEPTH)
        vec_push(&stack->calls, (ScriptCall){.line = text - 1, .inlined = stack->lines.items[text - 1].inlined});
}

bool perf_script_stack_add_known(ScriptStack *stack, Str line) {
    StrId text = strpool_find(&stack->texts, line);
    if (text == NO_ID || text == 0)
        return false;
    add_call(stack, text);
    return true;
}

bool perf_script_stack_add(ScriptStack *stack, Str line) {
    ScriptFrame frame;
    if (perf_script_stack_add_known(stack, line))
        return true;
    if (!perf_script_parse_frame(line, &frame))
        return false;
    ScriptLine row = {.address = frame.address,
                      .module = add_module(stack->builder, frame.file),
                      .first = (uint32_t)stack->locations.count,
                      .inlined = frame.inlined};
    add_locations(stack, &frame, row.module);
    row.count = (uint32_t)stack->locations.count - row.first;
    vec_push(&stack->lines, row);
    add_call(stack, strpool_add(&stack->texts, line));
    return true;
}

void perf_script_stack_add_source(ScriptStack *stack, Str line) {
    if (!stack->calls.count)
        return;
    ScriptCall *call = &vec_last(&stack->calls);
    line = str_trim(line);
    call->inlined |= str_eat_suffix(&line, " (inlined)");
    size_t colon = str_find_last_char(line, ':');
    if (colon != STR_NOT_FOUND && number_parse_id(str_skip(line, colon + 1), &call->file_line) && call->file_line)
        call->file = builder_string(stack->builder, str_slice(line, 0, colon));
}

static LocationId call_location(ScriptStack *stack, const ScriptCall *call, uint32_t index, ModuleId module) {
    Location location = stack->locations.items[index];
    LocationId *known = &stack->location_ids.items[index];
    if (call->inlined || call->file) {
        location.module = module;
        location.flags |= call->inlined ? FRAME_INLINED : 0;
        location.file = call->file;
        location.line = call->file_line;
        return builder_location(stack->builder, &location);
    }
    if (*known == NO_ID)
        *known = builder_location(stack->builder, &location);
    return *known;
}

// An inlined frame has no file of its own. It has that of the frame before it at the same address, if there is one.
StackId perf_script_stack_take(ScriptStack *stack, StackId root) {
    ModuleId module = NO_ID;
    uint64_t address = 0;
    while (stack->calls.count) {
        const ScriptCall *call = &vec_pop(&stack->calls);
        const ScriptLine *line = &stack->lines.items[call->line];
        if (!call->inlined || line->module != NO_ID || line->address != address)
            module = line->module;
        address = line->address;
        for (uint32_t i = line->first; i < line->first + line->count; i++)
            root = builder_stack(stack->builder, root, call_location(stack, call, i, module));
    }
    return root;
}

void perf_script_stack_free(ScriptStack *stack) {
    strpool_free(&stack->texts);
    vec_free(&stack->lines);
    vec_free(&stack->locations);
    vec_free(&stack->location_ids);
    vec_free(&stack->calls);
    strbuf_free(&stack->name);
}
