// The files behind one module, found and checked, and what can be read from them: ELF with DWARF and PE with a PDB
// alike. Each part is worked out when it is first asked for. Any thread may call any function. Results last as long as
// the Binaries that the Binary came from.
//
// An "address" here is a virtual address as the file states it, which is what symbols, CFI and debug info use; for PE
// it is an RVA. A "recorded" address is a Location's: see ModuleKind.
#pragma once

#include "loaders/binaries/dwarf/debug_info.h"
#include "loaders/binaries/elf/symbol_table.h"
#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"

typedef struct Binary Binary;

// Tells of a process that mapped the module, before anything else is asked. If it still runs, its files can be reached.
void binary_add_process(Binary *binary, uint32_t pid);

// The user's search paths. If they gave no sysroot and the file was found in a running container, that is the sysroot.
const SearchPaths *binary_paths(Binary *binary);

// Of the file that holds the code, or "".
const char *binary_path(Binary *binary);

// Why there is no such file, or CAUSE_UNVERIFIED_BINARY if the files may not be those that ran, or CAUSE_NONE.
Cause binary_cause(Binary *binary);

// Why an address has no name. It is 0 if it lies outside what the file loads. `given` is what the loader knows.
Cause binary_gap_cause(Binary *binary, uint64_t address, Cause given);

// An EM_ value, also for PE; or EM_NONE without any file.
uint16_t binary_machine(Binary *binary);

// From a recorded address to an address. It fails outside what the file loads.
bool binary_address(Binary *binary, uint64_t recorded, uint64_t *address);

// The bytes from an address to the end of its segment. Empty if there are none.
Cursor binary_code(Binary *binary, uint64_t address);

typedef struct {
    Symbol symbol;  // Its range is the piece of the function that holds the address.
    uint64_t entry; // Where the function begins.
    bool named;     // Otherwise only an unwind table tells of it.
} BinaryFunction;

// The function that covers an address. An address past a function's end never takes its name.
bool binary_function_at(Binary *binary, uint64_t address, BinaryFunction *function);

// Adds a named function's name as people read it.
void binary_add_name(Binary *binary, const BinaryFunction *function, StrBuf *out);

// Lets the pages of the names that have been read leave memory.
void binary_release_names(Binary *binary);

// Whether there is DWARF or a PDB, which need not cover all of the code.
bool binary_has_debug_info(Binary *binary);

// The function at each address and the calls inlined there, with their lines. Ask for many at once. Texts last as long
// as both the arena and the Binary.
DebugFrames binary_frames(Binary *binary, const uint64_t *addresses, size_t count, Arena *arena, Progress *progress);

// Adds the identity that was wanted and every path tried, one fact on each line.
void binary_add_evidence(Binary *binary, StrBuf *out);

// Keeps a reader's state between its uses, where that is costly to make and serves one thread at a time. There is room
// for one, and what does not fit is released. binary_unpark hands it over, or returns NULL.
void binary_park(Binary *binary, void *state, void (*release)(void *state));
void *binary_unpark(Binary *binary);

// The rest is for ELF only, and finds nothing in a PE module.

// The file that ran, with its code; or NULL. For a kernel it is vmlinux.
const ElfFile *binary_file(Binary *binary);

// Whether another file than the one that ran stood at its path during the recording, as on the host of a container.
bool binary_is_shadowed(Binary *binary);

// The file that holds the DWARF or a fuller symbol table, which may be the one that ran; or NULL. It can be there
// although the file that ran is not, and is then enough for names.
const ElfFile *binary_debug_file(Binary *binary);

// The dwz file that the debug file refers to, or NULL.
const ElfFile *binary_shared_file(Binary *binary);

// The recorded one or else the file's own. Its length is 0 if neither has one.
BuildId binary_build_id(Binary *binary);

bool binary_is_go(Binary *binary);

// The reverse of binary_address.
bool binary_recorded_address(Binary *binary, uint64_t address, uint64_t *recorded);

// The symbol, PLT stub or function of a stripped Go program that covers an address.
bool binary_symbol_at(Binary *binary, uint64_t address, Symbol *symbol);
const SymbolTable *binary_symbols(Binary *binary);

// The function that covers an address according to .eh_frame, which stripping leaves in place.
bool binary_unwind_range_at(Binary *binary, uint64_t address, AddressRange *range);

// Inline frames and lines, or NULL without DWARF.
DebugInfo *binary_debug_info(Binary *binary);

// For binaries.c. The identity is copied; the paths and the index must outlive the Binary.
Binary *binary_new(const Identity *identity, const SearchPaths *paths, DirectoryIndex *index);
void binary_free(Binary *binary);
