// Decodes x86-64 with Zydis. In a build without Zydis, x86_available is false and the rest does nothing.
#pragma once

#include "core/base/cursor.h"
#include "loaders/annotate/machine/instruction.h"

bool x86_available(void);

// Adds the instructions of `code`, which lies at `address`. A byte that starts none becomes one with FLOW_STOP.
void x86_decode(Cursor code, uint64_t address, Instructions *out);

// Adds the text, in Intel's syntax, of the instruction at the start of `code`.
void x86_format(Cursor code, uint64_t address, StrBuf *out);
