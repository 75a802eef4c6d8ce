// Which function, and which calls inlined into it, lie at each of a unit's wanted addresses. One walk over the unit
// answers for all of them; it enters namespaces and types, where Rust and C++ keep their functions.
#pragma once

#include "core/model/symbols.h"
#include "loaders/binaries/dwarf/debug_unit.h"
#include "loaders/binaries/elf/address_range.h"

// A function, or a call that was inlined.
typedef struct {
    uint64_t offset;     // Of its entry.
    uint32_t caller;     // NO_ID for a function.
    uint32_t depth;      // How many callers it has.
    uint32_t file, line; // Of the call.
    Str name;            // This and the next are zeroed, for the user of the calls to fill in.
    FunctionSource definition;
} DebugCall;

typedef struct {
    VEC(DebugCall) calls;
    uint32_t *innermost; // For each address, a call or NO_ID.
    bool damaged;        // The walk ended early.
} DebugCalls;

// The addresses are sorted. `code` is as for debug_ranges_read.
DebugCalls debug_calls_find(const DebugUnit *unit, AddressRange code, const uint64_t *addresses, size_t count);
void debug_calls_free(DebugCalls *calls);
