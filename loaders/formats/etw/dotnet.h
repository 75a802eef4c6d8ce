// The methods that .NET compiled at run time, from the runtime's own events: those that it writes as it compiles, and
// its rundown at the start or end of a trace.
#pragma once

#include "loaders/formats/etw/image_map.h"

// Zeroed but for its map's `pointer_size`, it is empty.
typedef struct {
    ImageMap code;    // A method is mapped as an image is, with its name for a path.
    IdMap assemblies; // From a process and the runtime's id of a module to its path, among the texts of `code`.
} DotnetMethods;

// Takes what it needs from any event. Call image_map_index on `code` after the last.
void dotnet_note(DotnetMethods *methods, EtlEvent *event);

// Names the location, and returns true, if a method lay at its address.
bool dotnet_locate(DotnetMethods *methods, uint32_t pid, uint64_t time, Builder *builder, Location *location);

void dotnet_free(DotnetMethods *methods);
