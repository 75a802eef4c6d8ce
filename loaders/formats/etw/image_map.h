// Which binary lay at an address of a process at a given time, and which build of it that was.
#pragma once

#include "core/model/builder.h"
#include "loaders/formats/etw/events.h"

// One binary, for as long as it was mapped at one place.
typedef struct {
    uint32_t pid; // 0 for the kernel, which every process shares.
    uint64_t base, from, until;
    uint32_t size, link_time;
    StrId path;
    PdbIdentity pdb;
    uint64_t assembly; // For a .NET method, the runtime's id of its module.
    bool is_32_bit;
    ModuleId module; // NO_ID until it is first needed.
} LoadedImage;

// Zeroed but for `pointer_size`, it is empty.
typedef struct {
    uint8_t pointer_size; // The kernel's.
    VEC(struct ImageEvent) events;
    VEC(struct Volume) volumes;
    StrPool texts;

    VEC(LoadedImage) images; // By process, base and time.
    uint64_t *changes;       // The times at which some image came or went, rising.
    size_t change_count;
    bool merged; // Merging a trace adds the identities of its binaries.
} ImageMap;

// Identities have the time of the event that they describe, and sort after it.
typedef enum {
    IMAGE_LOADED,
    IMAGE_LISTED,
    IMAGE_UNLOADED,
    IMAGE_IDENTIFIED
} ImageChange;

// Takes what it needs from any event.
void image_map_note(ImageMap *images, EtlEvent *event);

// Adds a change at the event's time, unless the event was cut short.
void image_map_add(ImageMap *images, const EtlEvent *event, ImageChange change, LoadedImage image);

// Call this after the last event and before the first look-up.
void image_map_index(ImageMap *images);

// Returns NULL if no image held the address.
LoadedImage *image_map_find(ImageMap *images, uint32_t pid, uint64_t address, uint64_t time);

// Whether the trace lists any image of the process.
bool image_map_know_process(const ImageMap *images, uint32_t pid);

ModuleId image_map_module(const ImageMap *images, LoadedImage *image, Builder *builder);

void image_map_free(ImageMap *images);
