// The "plain LZ77" compression of [MS-XCA], with which traces pack their buffers.
#pragma once

#include "core/base/cursor.h"

// Fills `out`, and returns false if the packed bytes are damaged or do not make `size` bytes.
bool xpress_unpack(Cursor packed, uint8_t *out, size_t size);
