#include "loaders/binaries/pdb/image.h"
#include "loaders/binaries/pdb/windows.h"

#include <inttypes.h>

typedef struct {
    Naming *naming;
    WindowsImage *image;
    ImageStatus status;
    StrPool texts;
    VEC(Str) copies; // In the naming's arena, for each of `texts`.
} Namer;

// The image's texts end with it. Many frames share one, so each is copied once.
static Str keep(Namer *namer, Str text) {
    if (!text.len)
        return text;
    StrId id = strpool_add(&namer->texts, text);
    if (id > namer->copies.count)
        vec_push(&namer->copies, (Str){arena_copy(&namer->naming->arena, text), text.len});
    return namer->copies.items[id - 1];
}

static void add_frame(Namer *namer, NamedFrame frame) {
    frame.name = keep(namer, frame.name);
    frame.file = keep(namer, frame.file);
    vec_push(&namer->naming->frames, frame);
}

static void add_named_frames(Namer *namer, uint32_t address, const ImageFunction *function) {
    const NamedFrame *frames = &(NamedFrame){.name = function->name};
    size_t count = namer->naming->inlines ? windows_image_frames(namer->image, address, &frames) : 1;
    for (size_t i = 0; i < count; i++)
        add_frame(namer, frames[i]);
}

static Cause gap_cause(const ImageStatus *status, const Location *location) {
    if (status->pdb_path)
        return CAUSE_SYMBOL_GAP;
    if (status->pdb_refusal)
        return status->pdb_refusal;
    // A binary of the recorded build says which PDB is wanted, which is all that merging would add.
    bool identified = status->binary_path && status->verified;
    bool loader_knows = location->cause == CAUSE_SYMBOLS_DISABLED || location->cause == CAUSE_UNMERGED_TRACE;
    return loader_knows && !identified ? (Cause)location->cause : CAUSE_PDB_MISSING;
}

static NamedLocation name_location(Namer *namer, const Location *location) {
    Naming *naming = namer->naming;
    NamedLocation result = {.first = (uint32_t)naming->frames.count, .cause = gap_cause(&namer->status, location)};
    uint32_t address = (uint32_t)location->address;
    ImageFunction function;
    if (address != location->address || !windows_image_function(namer->image, address, &function))
        return result;
    if (function.name.len) {
        add_named_frames(namer, address, &function);
        result.cause = namer->status.verified ? CAUSE_NONE : CAUSE_UNVERIFIED_BINARY;
    } else {
        Str stand_in = str_from(arena_printf(&naming->arena, "fn@0x%" PRIx32, function.entry));
        vec_push(&naming->frames, (NamedFrame){.name = stand_in});
    }
    result.count = (uint32_t)naming->frames.count - result.first;
    return result;
}

void windows_name(Naming *naming) {
    Namer namer = {.naming = naming};
    namer.image = windows_image_open(naming->recording, naming->module, naming->paths, &naming->evidence);
    namer.status = windows_image_status(namer.image);
    for (size_t i = 0; i < naming->count && !progress_cancelled(naming->progress); i++)
        naming->results[i] = name_location(&namer, &naming->recording->locations.items[naming->locations[i]]);
    windows_image_close(namer.image);
    strpool_free(&namer.texts);
    vec_free(&namer.copies);
}
