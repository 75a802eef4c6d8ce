// What is known of the value in a register or a stack slot, and arithmetic on that knowledge.
#pragma once

#include "loaders/annotate/types/fields.h"

// Linux maps nothing below this.
#define LOWEST_ADDRESS 0x10000

typedef enum {
    BASE_NONE,
    BASE_IMAGE,    // Address 0 of the module.
    BASE_THREAD,   // The end of the module's part of the thread's data. In an executable, that is the thread pointer.
    BASE_FRAME,    // The canonical frame address.
    BASE_REALIGNED // The stack pointer after it was last rounded, or moved by an unknown amount.
} Base;

// The number base + offset + stride * x, for some whole x. Values of one `origin` share their x, which is how
// (x << 2) + x is known to be a multiple of five. Sums wrap, as they do in the machine.
typedef struct {
    Base base;
    uint32_t origin; // 0 for none.
    int64_t offset, stride;
    Pointee pointee;
    TypeId type;   // Of the field or variable that it was read from, or NO_TYPE.
    uint8_t half;  // 1 or 2 if it is only that word of a `type` that a call returned; otherwise 0.
    bool is_count; // It was worked out from small constants and products, so it is no address.
    bool stale;    // A call may have overwritten it. Code that reads it all the same knows better.
} Value;

static inline Value value_unknown(uint32_t origin) {
    return (Value){.origin = origin, .stride = 1};
}

static inline Value value_at(Base base, int64_t offset) {
    return (Value){.base = base, .offset = offset, .is_count = base == BASE_NONE && offset < LOWEST_ADDRESS};
}

static inline bool value_is_on_stack(Value value) {
    return value.base == BASE_FRAME || value.base == BASE_REALIGNED;
}

static inline bool value_is_constant(Value value) {
    return value.base == BASE_NONE && value.stride == 0;
}

static inline void value_set_type(Value *value, TypeId type) {
    if (type != NO_TYPE) {
        value->type = type;
        value->half = 0;
    }
}

static inline int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

Value value_add(Value a, Value b);
Value value_subtract(const Types *types, Value a, Value b);
Value value_multiply(Value value, int64_t factor);
Value value_and(Value value, int64_t mask);

// What is left of it in fewer than 64 bits: no address.
Value value_narrow(Value value);

// What holds of a value that is either of two. Joining again and again ends in a value that no longer changes.
Value value_join(Types *types, Value a, Value b);

// The same for a conditional move, which can tell two fields of one object apart.
Value value_choose(Types *types, Value a, Value b);

bool value_equal(const Value *a, const Value *b);

// Takes the word of DWARF for where a value points, unless what is known already says that and more.
void value_learn(Types *types, Pointee *known, Pointee stated);
