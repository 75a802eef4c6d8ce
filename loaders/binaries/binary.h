// The files behind one module, found and checked, and what can be read from them. Each part is worked out when it is
// first asked for. Any thread may call any function. Results last as long as the Binaries that the Binary came from.
//
// An "address" here is a virtual address as the file states it, which is what symbols, CFI and DWARF use. A "recorded"
// address is a Location's: see ModuleKind.
#pragma once

#include "loaders/binaries/dwarf/debug_info.h"
#include "loaders/binaries/elf/symbol_table.h"
#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"

typedef struct Binary Binary;

// The file that ran, with its code; or NULL. For a kernel it is vmlinux.
const ElfFile *binary_file(Binary *binary);

// The file that holds the DWARF or a fuller symbol table, which may be the one that ran; or NULL. It can be there
// although the file that ran is not, and is then enough for names.
const ElfFile *binary_debug_file(Binary *binary);

// The dwz file that the debug file refers to, or NULL.
const ElfFile *binary_shared_file(Binary *binary);

// Why there is no file that ran, or CAUSE_UNVERIFIED_BINARY if it may have changed since, or CAUSE_NONE.
Cause binary_cause(Binary *binary);

// The recorded one or else the file's own. Its length is 0 if neither has one.
BuildId binary_build_id(Binary *binary);

// An EM_ value, or EM_NONE without any file.
uint16_t binary_machine(Binary *binary);

// From a recorded address to an address, and back. They fail outside what the file loads.
bool binary_address(Binary *binary, uint64_t recorded, uint64_t *address);
bool binary_recorded_address(Binary *binary, uint64_t address, uint64_t *recorded);

// The bytes from an address to the end of its segment. Empty if there are none.
Cursor binary_code(Binary *binary, uint64_t address);

// The symbol, PLT stub or function of a stripped Go program that covers an address. An address past a symbol's end
// never takes its name.
bool binary_symbol_at(Binary *binary, uint64_t address, Symbol *symbol);
const SymbolTable *binary_symbols(Binary *binary);

// The function that covers an address according to .eh_frame, which stripping leaves in place.
bool binary_unwind_range_at(Binary *binary, uint64_t address, AddressRange *range);

// Inline frames and lines, or NULL without DWARF.
DebugInfo *binary_debug_info(Binary *binary);

// Adds the build id and every path tried, one fact on each line.
void binary_add_evidence(Binary *binary, StrBuf *out);

// For binaries.c. The identity is copied; the paths and the index must outlive the Binary.
Binary *binary_new(const Identity *identity, const SearchPaths *paths, DirectoryIndex *index);
void binary_free(Binary *binary);
