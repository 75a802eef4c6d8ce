// A module's Binary, with the indexes of its DWARF and its data that only annotation and types need. Addresses are
// those of the file. One thread uses an Images at a time.
#pragma once

#include "core/model/profile.h"
#include "loaders/annotate/machine/data_symbols.h"
#include "loaders/annotate/machine/debug_index.h"

typedef struct Image Image;

// The images that one job is using. They come from the profile's cache of modules, and go back there.
typedef struct {
    const Recording *recording;
    Progress *progress;
    struct Binaries *binaries;
    Image **opened; // For each module.
} Images;

// The arguments must outlive the images.
Images images_make(const Profile *profile, Progress *progress);
Image *images_get(Images *images, ModuleId id);
void images_free(Images *images);

// Why the code cannot be read, as a clause such as "its file was not found"; or NULL if it can.
const char *image_obstacle(const Image *image);

// False if nothing shows that the file is the one that was recorded.
bool image_is_verified(const Image *image);

// Of the file that holds the code, or "".
const char *image_path(const Image *image);

// Where its sources may be.
const SearchPaths *image_search_paths(const Image *image);

// When that file was written, in seconds since 1970, or 0.
int64_t image_built_at(const Image *image);

// An EM_ value, also for PE.
uint16_t image_machine(const Image *image);

// The code may hold addresses as plain numbers, because it is always loaded at the same place.
bool image_is_fixed(const Image *image);

// From a Location's address.
bool image_address(Image *image, uint64_t recorded, uint64_t *address);

// At most the bytes of the range. Empty if there are none.
Cursor image_bytes(Image *image, AddressRange range);

// Where the function around an address is entered, and its parts by rising address: compilers move cold code away.
bool image_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts);

// Adds the name of the function that holds an address, and gives its start. False if it has none.
bool image_name(Image *image, uint64_t address, StrBuf *name, uint64_t *start);

// The function at each address and the calls inlined there, with their lines. Ask for many at once.
DebugFrames image_frames(Image *image, const uint64_t *addresses, size_t count, Arena *arena);

bool image_is_windows(const Image *image);

// NULL without DWARF.
DebugIndex *image_debug_index(Image *image);

// Empty for anything but ELF.
const DataSymbols *image_data(Image *image);
