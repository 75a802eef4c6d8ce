#include "loaders/formats/etw/dotnet.h"

// Microsoft-Windows-DotNETRuntime, e13c0d23-ccbc-4e12-931b-d9cc2eee27e4, and its rundown,
// a669021c-c450-4609-a035-5af59af4df18.
static const uint8_t RUNTIME_PROVIDER[16] = {0x23, 0x0d, 0x3c, 0xe1, 0xbc, 0xcc, 0x12, 0x4e,
                                             0x93, 0x1b, 0xd9, 0xcc, 0x2e, 0xee, 0x27, 0xe4};
static const uint8_t RUNDOWN_PROVIDER[16] = {0x1c, 0x02, 0x69, 0xa6, 0x50, 0xc4, 0x09, 0x46,
                                             0xa0, 0x35, 0x5a, 0xf5, 0x9a, 0xf4, 0xdf, 0x18};

// In the rundown, the two events of methods list those that exist at the start and at the end.
enum {
    EVENT_METHOD_LOAD = 143,
    EVENT_METHOD_UNLOAD = 144,
    EVENT_MODULE_FIRST = 152, // Loads, unloads and listings, which start alike.
    EVENT_MODULE_LAST = 154,
};

static void note_method(DotnetMethods *methods, EtlEvent *event, ImageChange change) {
    cursor_skip(&event->payload, 8); // The method's id.
    LoadedImage method = {.pid = event->pid, .assembly = cursor_u64(&event->payload)};
    method.base = cursor_u64(&event->payload);
    method.size = cursor_u32(&event->payload);
    cursor_skip(&event->payload, 8); // Its token and flags.
    StrBuf name = {0};
    etl_wide_text(event, &name);
    // The runtime's own helpers have no class.
    if (str_is(strbuf_str(&name), "NULL"))
        strbuf_truncate(&name, 0);
    strbuf_add_text(&name, name.len ? "." : "");
    etl_wide_text(event, &name);
    method.path = strpool_add(&methods->code.texts, strbuf_str(&name));
    strbuf_free(&name);
    if (method.path && method.size)
        image_map_add(&methods->code, event, change, method);
}

static void note_assembly(DotnetMethods *methods, EtlEvent *event) {
    uint64_t id = cursor_u64(&event->payload);
    cursor_skip(&event->payload, 16); // The assembly's id, flags, and a reserved word.
    StrBuf path = {0};
    etl_wide_text(event, &path);
    if (path.len)
        idmap_set(&methods->assemblies, hash_mix(id, event->pid), strpool_add(&methods->code.texts, strbuf_str(&path)));
    strbuf_free(&path);
}

void dotnet_note(DotnetMethods *methods, EtlEvent *event) {
    bool is_rundown = event->id && memcmp(event->provider, RUNDOWN_PROVIDER, sizeof RUNDOWN_PROVIDER) == 0;
    if (!is_rundown && (!event->id || memcmp(event->provider, RUNTIME_PROVIDER, sizeof RUNTIME_PROVIDER) != 0))
        return;
    if (event->id == EVENT_METHOD_LOAD)
        note_method(methods, event, is_rundown ? IMAGE_LISTED : IMAGE_LOADED);
    else if (event->id == EVENT_METHOD_UNLOAD)
        note_method(methods, event, is_rundown ? IMAGE_LISTED : IMAGE_UNLOADED);
    else if (event->id >= EVENT_MODULE_FIRST + (unsigned)is_rundown &&
             event->id <= EVENT_MODULE_LAST - (unsigned)!is_rundown)
        note_assembly(methods, event);
}

bool dotnet_locate(DotnetMethods *methods, uint32_t pid, uint64_t time, Builder *builder, Location *location) {
    const LoadedImage *method = image_map_find(&methods->code, pid, location->address, time);
    if (!method)
        return false;
    StrId assembly = idmap_get(&methods->assemblies, hash_mix(method->assembly, pid));
    Str path = assembly == NO_ID ? STR("[.NET]") : strpool_str(&methods->code.texts, assembly);
    Module module = {.kind = MODULE_LABEL,
                     .path = builder_string(builder, path),
                     .name = builder_string(builder, str_basename(path))};
    *location = (Location){.module = builder_module(builder, &module),
                           .name = builder_string(builder, strpool_str(&methods->code.texts, method->path)),
                           .flags = FRAME_JIT | (location->flags & FRAME_SHOWN_FLAGS)};
    return true;
}

void dotnet_free(DotnetMethods *methods) {
    image_map_free(&methods->code);
    idmap_free(&methods->assemblies);
}
