// A binary's .eh_frame, opened so that libdw finds a function's entry by binary search. For one thread at a time.
#pragma once

#include "loaders/binaries/handles.h"

typedef struct {
    Dwarf_CFI *cfi; // NULL if the binary has none.
    Elf *stand_in;
    void *stand_in_bytes;
} EhFrame;

// The handles must outlive the result.
EhFrame eh_frame_open(Handles *handles);

// For a section that is in no file, in the host's byte order. The bytes must outlive the result.
EhFrame eh_frame_open_bytes(uint16_t elf_machine, Cursor section, uint64_t address);

void eh_frame_close(EhFrame *frame);
