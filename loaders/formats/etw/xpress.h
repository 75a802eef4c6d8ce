// Two compressions of [MS-XCA]. Both fill `out`, and return false if the packed bytes are damaged or do not make `size`
// bytes.
#pragma once

#include "core/base/cursor.h"

// "Plain LZ77", with which traces pack their buffers.
bool xpress_unpack(Cursor packed, uint8_t *out, size_t size);

// One block of "LZ77+Huffman", of at most 64 KiB, with which Visual Studio packs the files of a session.
bool xpress_unpack_huffman(Cursor packed, uint8_t *out, size_t size);
