#include "loaders/binaries/naming.h"

#include "core/model/name_parts.h"

#include <inttypes.h>

// The pages of a large string table are let go after this many names, so that memory does not follow its size.
#define NAMES_BETWEEN_RELEASES 2048

void naming_set_name(Naming *naming, size_t index, Str name, Cause cause) {
    naming->results[index] = (NamedLocation){(uint32_t)naming->frames.count, 1, cause};
    vec_push(&naming->frames, (NamedFrame){.name = name});
}

void naming_give_up(Naming *naming, Cause cause) {
    for (size_t i = 0; i < naming->count; i++)
        if (cause_class(naming->recording->locations.items[naming->locations[i]].cause) != CAUSE_CLASS_UNNAMED)
            naming->results[i].cause = cause;
}

typedef struct {
    Naming *naming;
    Binary *binary;
    Cause reservation;

    uint64_t *addresses; // For each location; 0 if it lies outside what the file loads.
    DebugFrames debug;

    Symbol symbol; // The last one met, and its function's name.
    Str name;
    size_t names_read;
    StrBuf scratch;
} Namer;

static Str name_of(Namer *namer, const BinaryFunction *function) {
    const Symbol *symbol = &function->symbol;
    if (namer->name.len && symbol->name.ptr == namer->symbol.name.ptr && symbol->is_stub == namer->symbol.is_stub)
        return namer->name;
    strbuf_truncate(&namer->scratch, 0);
    binary_add_name(namer->binary, function, &namer->scratch);
    if (++namer->names_read % NAMES_BETWEEN_RELEASES == 0)
        binary_release_names(namer->binary);
    namer->symbol = *symbol;
    return namer->name = (Str){arena_copy(&namer->naming->arena, strbuf_str(&namer->scratch)), namer->scratch.len};
}

// `function` is NULL if not even its extent is known.
static void leave_unnamed(Namer *namer, size_t index, const BinaryFunction *function) {
    Naming *naming = namer->naming;
    Cause given = naming->recording->locations.items[naming->locations[index]].cause;
    Cause cause = binary_gap_cause(namer->binary, namer->addresses[index], given);
    if (function)
        naming_set_name(naming, index, str_from(arena_printf(&naming->arena, "fn@0x%" PRIx64, function->entry)), cause);
    else
        naming->results[index].cause = cause;
}

// The outermost frame takes the symbol's name where there is one, so that it is the same with and without debug info.
// Only debug info can tell an async fn from a closure, though.
static void name_location(Namer *namer, size_t index) {
    Naming *naming = namer->naming;
    DebugRun run = namer->debug.runs ? namer->debug.runs[index] : (DebugRun){0};
    NamedFrame outermost = run.count ? namer->debug.frames.items[run.first] : (NamedFrame){0};
    BinaryFunction function;
    bool found = namer->addresses[index] && binary_function_at(namer->binary, namer->addresses[index], &function);
    Str name = found && function.named ? name_of(namer, &function) : STR("");
    if (name.len && !name_is_async(outermost.name))
        outermost.name = name;
    if (!outermost.name.len) {
        leave_unnamed(namer, index, found ? &function : NULL);
        return;
    }
    Cause cause = !namer->reservation && run.incomplete ? CAUSE_DEBUG_INFO_INCOMPLETE : namer->reservation;
    naming->results[index] = (NamedLocation){(uint32_t)naming->frames.count, MAX(run.count, 1), cause};
    vec_push(&naming->frames, outermost);
    for (uint32_t i = 1; i < run.count; i++)
        vec_push(&naming->frames, namer->debug.frames.items[run.first + i]);
}

void naming_from_binary(Naming *naming, Binary *binary) {
    Namer namer = {naming, binary,
                   binary_cause(binary) == CAUSE_UNVERIFIED_BINARY ? CAUSE_UNVERIFIED_BINARY : CAUSE_NONE,
                   .addresses = memory_alloc(naming->count, sizeof *namer.addresses)};
    for (size_t i = 0; i < naming->count; i++)
        if (!binary_address(binary, naming_address(naming, i), &namer.addresses[i]))
            namer.addresses[i] = 0;
    if (naming->inlines)
        namer.debug = binary_frames(binary, namer.addresses, naming->count, &naming->arena, naming->progress);
    for (size_t i = 0; i < naming->count && !progress_cancelled(naming->progress); i++)
        name_location(&namer, i);
    binary_release_names(binary);
    debug_frames_free(&namer.debug);
    strbuf_free(&namer.scratch);
    free(namer.addresses);
}
