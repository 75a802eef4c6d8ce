#include "loaders/formats/common/frames.h"

#include "loaders/binaries/elf/demangle.h"

#define LEFT_OUT "[rows left out]"
#define LEFT_OUT_REMARK "Not a function: calls that the file does not list, as under a collapsed row."

Frames frames_open(const Load *load) {
    return (Frames){.builder = load->builder, .bare_modules = !spelling_has_function_offsets(input_head(load->input))};
}

static ModuleId add_module(Frames *frames, const Spelling *spelling) {
    if (!spelling->module.len)
        return NO_ID;
    Module module = {.kind = spelling->is_offset ? MODULE_PE : MODULE_LABEL,
                     .path = builder_string(frames->builder, spelling->module)};
    // One kind for each Windows module, or its named and its unnamed frames would be diagnosed apart.
    if (spelling_is_windows_file(spelling->module) &&
        (spelling->is_offset || !(spelling->flags & LOCATION_HAS_ADDRESS)))
        module.kind = MODULE_PE;
    if (spelling_is_windows_kernel_file(spelling->module))
        module.flags = MODULE_IN_KERNEL;
    return builder_module(frames->builder, &module);
}

static Str function_name(Frames *frames, const Spelling *spelling) {
    if (spelling->verbatim || spelling->cause != CAUSE_NONE)
        return spelling->name;
    strbuf_truncate(&frames->name, 0);
    demangle(&frames->name, spelling->name);
    return frames->name.len ? strbuf_str(&frames->name) : spelling->name;
}

LocationId frames_add(Frames *frames, Spelling spelling) {
    Builder *builder = frames->builder;
    if (spelling.windows)
        builder_source(builder)->platform = PLATFORM_WINDOWS;
    ModuleId module = add_module(frames, &spelling);
    if (cause_class(spelling.cause) == CAUSE_CLASS_STACK) {
        frames->marks_broken |= spelling.cause != CAUSE_NO_CALL_GRAPH;
        StackId root = builder_broken_root(builder, spelling.cause, module);
        return builder_recording(builder)->stacks.items[root].location;
    }
    Location location = {.address = spelling.address,
                         .module = module,
                         .name = builder_string(builder, function_name(frames, &spelling)),
                         .flags = spelling.flags,
                         .cause = (uint8_t)spelling.cause};
    if (str_is(spelling.name, LEFT_OUT))
        location.remark = builder_string(builder, STR(LEFT_OUT_REMARK));
    if (spelling.is_caller && spelling.is_offset && spelling.address) {
        location.address--;
        location.flags |= LOCATION_RETURN;
    }
    return builder_location(builder, &location);
}

static Str restore_semicolons(Frames *frames, Str text) {
    strbuf_truncate(&frames->restored, 0);
    for (size_t at; (at = str_find(text, FRAMES_SEMICOLON)) != STR_NOT_FOUND;) {
        strbuf_add(&frames->restored, str_slice(text, 0, at));
        strbuf_add_char(&frames->restored, ';');
        text = str_skip(text, at + strlen(FRAMES_SEMICOLON));
    }
    strbuf_add(&frames->restored, text);
    return strbuf_str(&frames->restored);
}

static KnownFrame *intern_frame(Frames *frames, Str text) {
    prefix_hash_begin(&frames->hasher, text);
    WideHash hash = prefix_hash(&frames->hasher, text.len);
    HashProbe probe = hashindex_probe(&frames->index, hash.low);
    for (uint32_t id; hashindex_next(&frames->index, &probe, &id);)
        if (wide_hash_equal(frames->known.items[id].hash, hash))
            return &frames->known.items[id];
    hashindex_add(&frames->index, hash.low, (uint32_t)frames->known.count);
    vec_push(&frames->known, (KnownFrame){hash, {NO_ID, NO_ID}});
    return &vec_last(&frames->known);
}

LocationId frames_parse_in_stack(Frames *frames, Str text, bool is_caller) {
    LocationId *location = &intern_frame(frames, text)->locations[is_caller];
    if (*location == NO_ID) {
        Spelling spelling = spelling_parse(restore_semicolons(frames, text), frames->bare_modules);
        spelling.is_caller = is_caller;
        *location = frames_add(frames, spelling);
    }
    return *location;
}

StackId frames_left_out(Frames *frames, StackId parent) {
    return builder_stack(frames->builder, parent, frames_parse(frames, STR(LEFT_OUT)));
}

void frames_close(Frames *frames) {
    prefix_hash_free(&frames->hasher);
    hashindex_free(&frames->index);
    vec_free(&frames->known);
    strbuf_free(&frames->name);
    strbuf_free(&frames->restored);
}
