// The verdicts on whose code a function is.
#pragma once

#include <stdbool.h>

// The evidence that decided. The order of the four groups matters to the tests below.
typedef enum {
    OWNER_HEADING, // Not code: the root, a process, a label, or the root of broken stacks.

    OWNER_CLAIMED, // By --mine or the key.
    OWNER_STATED_USER,
    OWNER_USER_FILE, // It has a library's name, but is defined beside the user's functions.
    OWNER_PROGRAM_LIBRARY,
    OWNER_REMAINS,
    OWNER_PACKAGED,     // The own code of a program that was installed, and not built, here.
    OWNER_NOTHING_ELSE, // The profile has next to nothing of the user's.

    OWNER_DISCLAIMED, // By the key.
    OWNER_STATED_LIBRARY,
    OWNER_TOOLCHAIN_PATH,
    OWNER_DEPENDENCY_PATH,
    OWNER_BUILT_ELSEWHERE,
    OWNER_IMPLICIT,
    OWNER_GENERATED,
    OWNER_WRAPPER,
    OWNER_STANDARD_NAME,
    OWNER_DEPENDENCY_NAME,
    OWNER_KERNEL,
    OWNER_SYSTEM_MODULE,
    OWNER_DEPENDENCY_MODULE,
    OWNER_INTERPRETER,
    OWNER_STUB,
    OWNER_NO_LINES,
    OWNER_UNKNOWN_CODE,
    OWNER_WAIT,

    // Glue: library code that only passes control on, so that its name says nothing of what a call does.
    OWNER_START_UP,
    OWNER_DISPATCH,
    OWNER_THUNK,
    OWNER_COUNT
} CodeOwner;

static inline bool owner_is_user(CodeOwner owner) {
    return owner > OWNER_HEADING && owner < OWNER_DISCLAIMED;
}

static inline bool owner_is_library(CodeOwner owner) {
    return owner >= OWNER_DISCLAIMED;
}

static inline bool owner_is_glue(CodeOwner owner) {
    return owner >= OWNER_START_UP;
}
