// Why a sample has no data type, and what to do about it.
#pragma once

#include <stdbool.h>

// The ids that untyped_id gives are a stable interface.
typedef enum {
    UNTYPED_NONE, // It has a type.
    // There is no access to data.
    UNTYPED_NOT_MEMORY,
    UNTYPED_CALL,
    // There is an access, or may be.
    UNTYPED_NO_DEBUG_INFO,
    UNTYPED_LINES_ONLY,
    UNTYPED_SPLIT,
    UNTYPED_ASSEMBLY,
    UNTYPED_PDB,
    UNTYPED_OPTIMISED_OUT,
    UNTYPED_TEMPORARY,
    UNTYPED_UNNAMED_DATA,
    UNTYPED_THREAD_LOCAL,
    UNTYPED_CAST,
    UNTYPED_UNDEFINED_TYPE,
    UNTYPED_SKID,
    // The instruction is not known.
    UNTYPED_NO_CODE,
    UNTYPED_NO_ADDRESS,
    UNTYPED_ARCHITECTURE,
    UNTYPED_COUNT
} Untyped;

const char *untyped_id(Untyped reason);

// A few words, for a column.
const char *untyped_label(Untyped reason);

// What it means and what helps, as sentences.
const char *untyped_advice(Untyped reason);

// True if the reason holds of a whole function, and not of one access.
static inline bool untyped_lacks_variables(Untyped reason) {
    return reason >= UNTYPED_NO_DEBUG_INFO && reason <= UNTYPED_PDB;
}

// True if such samples count among the accesses to memory, typed or not.
static inline bool untyped_is_access(Untyped reason) {
    return reason == UNTYPED_NONE || (reason >= UNTYPED_NO_DEBUG_INFO && reason <= UNTYPED_SKID);
}
