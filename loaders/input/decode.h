// Undoes one layer of wrapping around an input: gzip, zstd, xz, or UTF-16.
#pragma once

#include "core/base/cursor.h"

typedef struct Decoder Decoder;

// Borrows the bytes. Returns NULL if they are not wrapped.
Decoder *decoder_new(const uint8_t *bytes, size_t size);

// Fills the start of a buffer of at least 16 bytes and returns how much; 0 at the end, or where the data is damaged.
size_t decoder_read(Decoder *decoder, uint8_t *buffer, size_t capacity);

// How many of the wrapped bytes have been used.
size_t decoder_position(const Decoder *decoder);

// After the last read: false if the data was damaged or ended early.
bool decoder_finished(const Decoder *decoder);

const char *decoder_name(const Decoder *decoder);
void decoder_free(Decoder *decoder);

// Takes one character off UTF-16 text that has at least two bytes left. Half a surrogate pair gives U+FFFD.
uint32_t decoder_take_utf16(Cursor *text);
