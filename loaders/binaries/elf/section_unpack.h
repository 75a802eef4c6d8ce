// The ways in which an ELF section can be compressed. Each function gives heap bytes and their number, or NULL if the
// data is damaged or would unpack to more than the limits allow.
#pragma once

#include "core/base/cursor.h"

// A section with SHF_COMPRESSED: zlib or zstd.
uint8_t *section_unpack(Cursor packed, bool is_64_bit, size_t *size);

// A .zdebug section.
uint8_t *section_unpack_gnu(Cursor packed, size_t *size);

// .gnu_debugdata.
uint8_t *section_unpack_xz(Cursor packed, size_t *size);
