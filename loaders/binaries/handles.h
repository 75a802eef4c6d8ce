// libelf and libdw handles on a Binary. Those libraries are not thread-safe, so each thread opens its own.
#pragma once

#include "loaders/binaries/binary.h"

#include <elfutils/libdw.h>

// A zeroed Handles with `binary` set is ready. Nothing is opened until it is asked for.
typedef struct {
    Binary *binary;
    Elf *elf;
    bool dwarf_tried;
    struct DwarfHandle {
        Elf *elf;
        Dwarf *dwarf;
    } debug, shared;
} Handles;

// The file that ran, for dwarf_getcfi_elf; or NULL.
Elf *handles_elf(Handles *handles);

// The debug file with its sections unpacked and its dwz file attached; or NULL. libdw finds .dwo files where the
// compiler left them and beside the debug file. Unpacking is shared between threads, and takes tens of milliseconds.
Dwarf *handles_dwarf(Handles *handles);

// The rules of .debug_frame, or NULL. It opens the DWARF only if that section is there. The handles own the result.
Dwarf_CFI *handles_debug_frame(Handles *handles);

void handles_close(Handles *handles);
