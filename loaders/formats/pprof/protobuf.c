#include "loaders/formats/pprof/protobuf.h"

#define LONGEST_VARINT 10

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5
};

bool proto_next(Cursor *message, ProtoField *field) {
    if (!cursor_left(message))
        return false;
    uint64_t key = cursor_uleb(message), wire = key & 7;
    *field = (ProtoField){.number = key >> 3, .has_bytes = wire == WIRE_BYTES};
    if (wire == WIRE_VARINT)
        field->value = cursor_uleb(message);
    else if (wire == WIRE_BYTES)
        field->bytes = cursor_split(message, cursor_uleb(message));
    else if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        field->value = wire == WIRE_64_BITS ? cursor_u64(message) : cursor_u32(message);
    else
        cursor_fail(message);
    if (field->number == 0)
        cursor_fail(message);
    return !message->failed;
}

void proto_read_numbers(Cursor message, uint64_t *values, size_t count) {
    memset(values, 0, count * sizeof *values);
    for (ProtoField field; proto_next(&message, &field);)
        if (field.number < count)
            values[field.number] = field.value;
}

bool proto_collect(ProtoField field, ProtoNumbers *numbers) {
    if (!field.has_bytes)
        vec_push(numbers, field.value);
    while (cursor_left(&field.bytes))
        vec_push(numbers, cursor_uleb(&field.bytes));
    return !field.bytes.failed;
}

void proto_add_varint(StrBuf *out, uint64_t value) {
    // Nearly all of a large export comes through here, so the bytes go straight into the buffer.
    size_t length = out->len;
    if (out->capacity - length <= LONGEST_VARINT)
        strbuf_repeat(out, '\0', LONGEST_VARINT);
    char *bytes = out->ptr;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (char)(value | 0x80);
    bytes[length++] = (char)value;
    bytes[length] = '\0';
    out->len = length;
}

void proto_add_number(StrBuf *out, unsigned field, uint64_t value) {
    if (!value)
        return;
    proto_add_varint(out, field << 3 | WIRE_VARINT);
    proto_add_varint(out, value);
}

void proto_add_bytes(StrBuf *out, unsigned field, Str bytes) {
    proto_add_varint(out, field << 3 | WIRE_BYTES);
    proto_add_varint(out, bytes.len);
    strbuf_add(out, bytes);
}

void proto_add_message(StrBuf *out, unsigned field, StrBuf *message) {
    proto_add_bytes(out, field, strbuf_str(message));
    strbuf_truncate(message, 0);
}
