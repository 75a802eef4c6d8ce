// The data types of a program, read from DWARF as they are needed. Typedefs and qualifiers are seen through, and a type
// that many units or modules describe alike has one id. The indexes that types came from must outlive the table's use.
#pragma once

#include "core/base/strpool.h"
#include "loaders/annotate/machine/debug_index.h"

// 0 is void, and stands for any type that cannot be read.
typedef uint32_t TypeId;
#define NO_TYPE 0u

typedef enum {
    TYPE_VOID, // Functions too.
    TYPE_SCALAR,
    TYPE_POINTER, // References and Rust's Box too.
    TYPE_ARRAY,
    TYPE_RECORD,  // A struct, class or union, or a Rust enum.
    TYPE_DECLARED // A record whose unit does not define it: see types_complete.
} TypeKind;

typedef enum {
    MEMBER_FIELD,
    MEMBER_BASE,
    MEMBER_VARIANT, // Of a Rust enum. Its type is a record as large as the enum.
    MEMBER_TAG      // Says which variant.
} MemberKind;

typedef struct {
    MemberKind kind;
    const char *name; // Empty for a base class and an anonymous member.
    TypeId type;
    uint64_t offset, size; // The bytes that it touches.
    uint32_t bits;         // Of a bit-field, or 0.
} Member;

// By rising offset.
typedef struct {
    const Member *items;
    size_t count;
} Members;

typedef struct {
    TypeKind kind;
    const char *name;
    uint64_t size; // 0 for an array of unknown length.
    TypeId target; // What a pointer points to, or an array holds.
    bool overlays; // Its members share their bytes: a union, or a Rust enum.

    DebugIndex *index;
    Dwarf_Die die;
    bool is_read;    // The next two are known.
    Members members; // See types_members.
    TypeId completed;
} Type;

// A zeroed table is ready.
typedef struct {
    StrPool names;
    Arena arena;
    VEC(Type *) types;
    IdMap of_die, of_shape;
} Types;

// The result never moves.
const Type *types_get(const Types *types, TypeId id);

// A copy of a text that lasts as long as the table. Equal texts get the same address.
const char *types_keep(Types *types, Str text);

// The type of a variable or a member, or the one that a function returns.
TypeId types_of(Types *types, DebugIndex *index, Dwarf_Die *die);

TypeId types_pointer_to(Types *types, TypeId target);

// A declared type's definition, if the module has one; otherwise the type itself. It may read all the module's units.
TypeId types_complete(Types *types, TypeId id);

Members types_members(Types *types, TypeId id);

// They have no fixed place, so they are not among the members. In a whole object they come last.
bool types_has_virtual_bases(Types *types, TypeId id);

// The first type argument of a generic record, or NO_TYPE.
TypeId types_argument(Types *types, TypeId id);

void types_free(Types *types);
