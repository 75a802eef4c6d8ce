// The wire format of protocol buffers, as far as pprof uses it.
#pragma once

#include "core/base/cursor.h"
#include "core/base/vec.h"

typedef struct {
    uint64_t number;
    bool has_bytes; // A string, a message or packed numbers, in `bytes`. Otherwise a number, in `value`.
    uint64_t value;
    Cursor bytes;
} ProtoField;

typedef VEC(uint64_t) ProtoNumbers;

// Returns false at the message's end, and when it is damaged, which fails the cursor.
bool proto_next(Cursor *message, ProtoField *field);

// Sets `values[n]` to the number in field n, or to 0, for each n below `count`.
void proto_read_numbers(Cursor message, uint64_t *values, size_t count);

// Adds the numbers of a repeated field, packed or not. Returns false if they are damaged.
bool proto_collect(ProtoField field, ProtoNumbers *numbers);

void proto_add_varint(StrBuf *out, uint64_t value);

// Leaves out a zero, which is what a reader assumes.
void proto_add_number(StrBuf *out, unsigned field, uint64_t value);
void proto_add_bytes(StrBuf *out, unsigned field, Str bytes);

// Adds `message` as a field, and empties it for the next one.
void proto_add_message(StrBuf *out, unsigned field, StrBuf *message);
