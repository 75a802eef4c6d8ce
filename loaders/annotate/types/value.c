#include "loaders/annotate/types/value.h"

// A larger stride is a hash's multiplier, not the size of anything.
#define LARGEST_STRIDE ((uint64_t)1 << 31)

static uint64_t magnitude(int64_t number) {
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static uint64_t common_stride(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a > LARGEST_STRIDE ? 1 : a;
}

static bool points(Value value) {
    return value.pointee.type != NO_TYPE;
}

static Pointee moved(Pointee pointee, Value by) {
    pointee.offset = wrapping_add(pointee.offset, by.offset);
    pointee.stride = common_stride(pointee.stride, magnitude(by.stride));
    return by.base == BASE_NONE && !points(by) ? pointee : (Pointee){0};
}

Value value_add(Value a, Value b) {
    if (a.base != BASE_NONE && b.base != BASE_NONE)
        return value_unknown(0);
    Value sum = value_at(a.base != BASE_NONE ? a.base : b.base, wrapping_add(a.offset, b.offset));
    if (!a.stride || !b.stride || (a.origin && a.origin == b.origin)) {
        sum.origin = a.stride ? a.origin : b.origin;
        sum.stride = a.stride + b.stride;
    } else {
        sum.stride = (int64_t)common_stride(magnitude(a.stride), magnitude(b.stride));
    }
    if (magnitude(sum.stride) > LARGEST_STRIDE)
        return value_unknown(0);
    if (points(a) || points(b))
        sum.pointee = points(a) ? moved(a.pointee, b) : moved(b.pointee, a);
    else if (!a.half && (a.type == b.type || value_is_constant(b)))
        sum.type = a.type;
    sum.is_count = a.is_count && b.is_count;
    return sum;
}

// The distance between two elements of an array is a multiple of their size.
static Value distance(const Types *types, Pointee a, Pointee b) {
    uint64_t size = a.type == b.type ? types_get(types, a.type)->size : 0;
    if (!size)
        return value_unknown(0);
    uint64_t stride = common_stride(common_stride(size, a.stride), b.stride);
    return (Value){.offset = wrapping_subtract(a.offset, b.offset), .stride = (int64_t)stride};
}

Value value_subtract(const Types *types, Value a, Value b) {
    if (points(b) || b.base != BASE_NONE)
        return distance(types, a.pointee, b.pointee);
    if (magnitude(b.stride) == 1 && (points(a) || a.base != BASE_NONE))
        return value_unknown(0); // It may be another pointer, and the result no pointer at all.
    return value_add(a, value_multiply(b, -1));
}

Value value_multiply(Value value, int64_t factor) {
    if (factor == 1)
        return value;
    if (value.base != BASE_NONE)
        value = value_unknown(0);
    if (magnitude(factor) > LARGEST_STRIDE || magnitude(value.stride * factor) > LARGEST_STRIDE)
        return value_unknown(0);
    return (Value){.origin = value.origin,
                   .offset = (int64_t)((uint64_t)value.offset * (uint64_t)factor),
                   .stride = value.stride * factor,
                   .is_count = magnitude(factor) > 1 || value.is_count};
}

Value value_and(Value value, int64_t mask) {
    uint64_t before = value.base == BASE_NONE ? (uint64_t)value.stride | (uint64_t)value.offset : 1;
    uint64_t alignment = MAX((uint64_t)mask & -(uint64_t)mask, before & -before);
    return (Value){.stride = alignment && alignment <= LARGEST_STRIDE ? (int64_t)alignment : 1};
}

Value value_narrow(Value value) {
    if (value.base != BASE_NONE || points(value))
        return value_unknown(0);
    // An index is not negative, so what was taken off it says nothing of where its array begins.
    if (value.stride && value.offset < 0) {
        int64_t step = llabs(value.stride);
        value.offset = (value.offset % step + step) % step;
        value.origin = 0;
    }
    return value;
}

static Pointee with_holder(Pointee pointee, TypeId holder, uint32_t held_at) {
    if (holder == NO_TYPE)
        return pointee;
    bool agrees = pointee.holder == NO_TYPE || (pointee.holder == holder && pointee.held_at == held_at);
    pointee.holder = pointee.holder == NO_TYPE ? holder : pointee.holder;
    pointee.held_at = agrees ? held_at : SEVERAL_PLACES;
    return pointee;
}

// What holds of both, where `outer` encloses `inner`.
static Pointee held_by(Pointee inner, Pointee outer) {
    uint64_t offset = (uint64_t)wrapping_subtract(outer.offset, inner.offset);
    return with_holder(inner, outer.type,
                       outer.stride || outer.fork ? SEVERAL_PLACES : (uint32_t)MIN(offset, SEVERAL_PLACES));
}

static Pointee join_pointees(Types *types, Pointee a, Pointee b) {
    if (a.type == NO_TYPE || b.type == NO_TYPE)
        return (Pointee){0};
    if (a.type != b.type && field_encloses(types, a, b))
        return held_by(b, a);
    if (a.type != b.type)
        return field_encloses(types, b, a) ? held_by(a, b) : (Pointee){0};
    a.stride = common_stride(common_stride(a.stride, b.stride), magnitude(wrapping_subtract(a.offset, b.offset)));
    if (a.fork != b.fork) {
        a.stride = common_stride(a.stride, common_stride(a.fork, b.fork));
        a.fork = 0;
    }
    a.in_array = a.in_array || b.in_array;
    a.presumed = a.presumed || b.presumed;
    a.below = a.below == b.below ? a.below : NO_TYPE;
    return with_holder(a, b.holder, b.held_at);
}

// Null, and the dangling address of an empty Rust collection, which is its alignment. Neither is ever read through.
static bool is_placeholder(Value value) {
    return value_is_constant(value) && value.offset >= 0 && value.offset <= 64 && !points(value);
}

Value value_join(Types *types, Value a, Value b) {
    if (a.stale != b.stale)
        return a.stale ? b : a;
    Value either = value_unknown(0);
    if (a.base == b.base && a.origin == b.origin && a.offset == b.offset && a.stride == b.stride) {
        either = a;
    } else if (a.base == b.base) {
        uint64_t apart = magnitude(wrapping_subtract(a.offset, b.offset));
        either = value_at(a.base, a.offset);
        either.stride = (int64_t)common_stride(common_stride(magnitude(a.stride), magnitude(b.stride)), apart);
    }
    if (is_placeholder(a))
        either.pointee = b.pointee;
    else if (is_placeholder(b))
        either.pointee = a.pointee;
    else
        either.pointee = join_pointees(types, a.pointee, b.pointee);
    either.type = a.type == b.type && a.half == b.half ? a.type : NO_TYPE;
    either.half = a.half;
    either.is_count = a.is_count && b.is_count;
    either.stale = a.stale;
    return either;
}

Value value_choose(Types *types, Value a, Value b) {
    Value either = value_join(types, a, b);
    Pointee low = a.pointee.offset < b.pointee.offset ? a.pointee : b.pointee;
    uint64_t apart = magnitude(wrapping_subtract(a.pointee.offset, b.pointee.offset));
    bool plain = !a.pointee.stride && !b.pointee.stride && !a.pointee.fork && !b.pointee.fork;
    if (plain && a.pointee.type == b.pointee.type && apart < MIN(types_get(types, low.type)->size, UINT32_MAX)) {
        either.pointee = low;
        either.pointee.fork = (uint32_t)apart;
    }
    return either;
}

bool value_equal(const Value *a, const Value *b) {
    const Pointee *p = &a->pointee, *q = &b->pointee;
    return a->base == b->base && a->origin == b->origin && a->offset == b->offset && a->stride == b->stride &&
           a->type == b->type && a->half == b->half && a->is_count == b->is_count && a->stale == b->stale &&
           p->type == q->type && p->below == q->below && p->in_array == q->in_array && p->fork == q->fork &&
           p->offset == q->offset && p->stride == q->stride && p->presumed == q->presumed && p->holder == q->holder &&
           p->held_at == q->held_at;
}

// Nothing is learnt from a pointer to nothing, and little from one to bytes.
static bool says_less(const Types *types, Pointee stated, Pointee known) {
    const Type *type = types_get(types, stated.type);
    if (type->kind == TYPE_VOID || (type->kind == TYPE_RECORD && type->size == 0))
        return true;
    bool vague = type->kind == TYPE_DECLARED || (type->kind == TYPE_SCALAR && type->size <= 1 && !stated.in_array);
    return vague && known.type != NO_TYPE;
}

void value_learn(Types *types, Pointee *known, Pointee stated) {
    if (says_less(types, stated, *known))
        return;
    if (known->type == NO_TYPE || !field_encloses(types, *known, stated)) {
        *known = stated;
    } else if (known->type == stated.type) {
        uint64_t size = types_get(types, stated.type)->size;
        known->in_array = known->in_array || stated.in_array || known->offset != stated.offset;
        known->stride = size && known->stride % size ? 0 : known->stride;
        known->fork = stated.fork;
        known->below = known->below != NO_TYPE ? known->below : stated.below;
    }
}
