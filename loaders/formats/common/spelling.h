// How the text formats spell a frame: `module!function`, module`function, the marks such as _[k], and every tool's way
// of saying that it has no name. docs/formats.md lists the spellings.
#pragma once

#include "core/model/recording.h"

// The texts are borrowed from what was parsed.
typedef struct {
    Str module; // Empty for none.
    Str name;   // The function, or the input's words for a gap. Empty for an offset in a module.
    uint64_t address;
    uint16_t flags; // FRAME_ flags, and LOCATION_HAS_ADDRESS.
    Cause cause;
    bool is_offset; // The address counts from the base of a Windows module.
    bool is_caller; // Set by a reader that knows the frame not to be the innermost.
    bool verbatim;  // The name is final: it is not to be demangled.
    bool windows;   // Only Windows tools write this.
} Spelling;

// A bare `word+0x1234` is an offset in a module if `bare_modules`, and otherwise in a function.
Spelling spelling_parse(Str text, bool bare_modules);

// For formats that give the module apart from the function.
Spelling spelling_in_module(Str module, Str function);

// True if the text holds a bare `word+0x12` that cannot be an offset in a module, whose first page has no code.
bool spelling_has_function_offsets(Str text);

// The frame is marked to be taken as it stands.
bool spelling_is_verbatim(Str text);

// The name ends in .exe, .dll, .sys or the like.
bool spelling_is_windows_file(Str name);

// The name is that of Windows's kernel or of a driver.
bool spelling_is_windows_kernel_file(Str name);
