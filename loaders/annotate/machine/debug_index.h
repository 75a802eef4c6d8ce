// What type tracking looks up in one module's DWARF, and libdw cannot: it does not enter namespaces, and a DIE does not
// know its parent. A unit is read when it is first needed. One thread uses an index, and its Dwarf, at a time.
#pragma once

#include "core/base/progress.h"
#include "core/base/str.h"

#include <elfutils/libdw.h>

typedef struct DebugIndex DebugIndex;

// Once `progress` is cancelled, look-ups find nothing more.
DebugIndex *debug_index_new(Dwarf *dwarf, Progress *progress);
void debug_index_set_progress(DebugIndex *index, Progress *progress);

// The unit, and the subprogram, that cover an address.
bool debug_index_unit(const DebugIndex *index, uint64_t address, Dwarf_Die *unit);
bool debug_index_function(DebugIndex *index, uint64_t address, Dwarf_Die *function);

// False if the DIE's unit was compiled with line tables only.
bool debug_index_has_variables(DebugIndex *index, Dwarf_Die *die);

// The variable that starts at an address, which may be a THREAD_DATA one.
// Unless it is in a unit that has been read, this reads them all.
bool debug_index_global(DebugIndex *index, uint64_t address, Dwarf_Die *variable);

// The definition of a type that is only declared, if all of that name agree in size. This reads every unit.
bool debug_index_definition(DebugIndex *index, Dwarf_Die *declaration, Dwarf_Die *definition);

// Adds the namespaces and classes around a type, each followed by "::".
void debug_index_add_scope(DebugIndex *index, Dwarf_Die *type, StrBuf *out);

// Accepts NULL.
void debug_index_free(DebugIndex *index);

// The DIE that an attribute refers to, through abstract origins and specifications. `out` may be `die`.
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *out);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned attribute);

// Steps to the next sibling. A damaged link that leads backwards ends the list.
bool die_next(Dwarf_Die *die);

// For a walk of a tree: false unless the DIE lies after all that were `reached` before. A damaged sibling link may lead
// into a DIE's own children, and each level of such links would double the walk.
bool die_is_new(const Dwarf_Die *die, uintptr_t *reached);
