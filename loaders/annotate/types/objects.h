// Which object an address lies in, at one instruction of a function: a local variable, a global one, or whatever a
// typed pointer leads to.
#pragma once

#include "loaders/annotate/machine/routine.h"
#include "loaders/annotate/types/machine.h"
#include "loaders/annotate/types/untyped.h"
#include "loaders/annotate/types/variables.h"

typedef struct {
    const Routine *routine;
    Types *types;
    DebugIndex *index;
    VariableBindings bindings;
    IdVec *of_block; // The bindings that hold somewhere in each block.
} Objects;

typedef struct {
    Untyped reason;
    Field field;
    const char *variable; // The local or global variable, or empty. Borrowed from the DWARF.
} Target;

Objects objects_read(const Routine *routine, Types *types, Dwarf_Die *function);

// Tells the machine where its registers point before the instruction `at`. Unless `all`, it considers only variables
// that begin there and registers that the instruction before has written. `on_pointee` is called for each.
typedef void PointeeCallback(void *context, Value value, Pointee stated);
void objects_bind(const Objects *objects, MachineState *machine, uint32_t at, bool all, PointeeCallback *on_pointee,
                  void *context);

// What an access of `size` bytes by the instruction `at` touches. `path` is as for field_find.
Target objects_find(const Objects *objects, const MachineState *machine, uint32_t at, Value address, uint32_t size,
                    StrBuf *path);

void objects_free(Objects *objects);
