// From a place in a type to the field that lies there, and to what that field points at.
#pragma once

#include "loaders/annotate/types/types.h"

// Where an address points: `offset` bytes into a `type`, give or take any multiple of `stride`. Zeroed, it is nowhere.
typedef struct {
    TypeId type;
    TypeId below;     // Rust's hash table keeps its entries below the control bytes that it points to.
    bool in_array;    // There is evidence of more objects of the type on either side.
    bool presumed;    // The value is not known to be an address at all.
    uint32_t fork;    // If not 0, it may instead point this much further, as to a tree's left or right link.
    TypeId holder;    // On some of the ways here, the object is known to be a part of one of this type,
    uint32_t held_at; // at this offset or at SEVERAL_PLACES.
    int64_t offset;
    uint64_t stride;
} Pointee;

#define SEVERAL_PLACES UINT32_MAX

typedef enum {
    FIELD_FOUND,
    FIELD_UNDEFINED, // The type is only declared.
    FIELD_AMBIGUOUS, // An indexed access to the last element of an array may be to the one before the next array.
    FIELD_MISMATCH   // The access is outside the type, in a hole, or indexed in steps that the type does not have.
} FieldVerdict;

typedef struct {
    FieldVerdict verdict;
    TypeId type;     // The outermost that is no array.
    uint64_t offset; // Within it, as if every index were 0.
    TypeId leaf;     // The field's own type, if that is certain and it is accessed whole.
    bool may_point;  // It is a pointer, or shares its bytes with one,
    Pointee pointee; // and this is where to, if that is certain.
} Field;

// Separates the fields that an access may be to, where they share their bytes.
#define FIELD_ALTERNATIVE " | "

// The field that an access of `size` bytes is to. Adds its path, such as "items[].next", to `path` unless that is NULL.
// With a path, a link that is now a list's head and now in a node is found in the node, as "next | (head)".
Field field_find(Types *types, Pointee place, uint32_t size, StrBuf *path);

// The same for an operand with an index, where a compiler folds the -1 of items[count - 1] into the offset.
Field field_find_indexed(Types *types, Pointee place, uint32_t size, StrBuf *path);

// True for a marker such as Rust's PhantomData, and for an empty C++ base class.
bool field_is_empty(Types *types, const Member *member);

// Adds a member's step to a path. Base classes have none, nor has the only member of a standard library's wrapper.
void field_add_step(Types *types, TypeId record, const Member *member, StrBuf *path);

// True if `outer` already says what `inner` does: there is such a type at that place in it.
bool field_encloses(Types *types, Pointee outer, Pointee inner);
