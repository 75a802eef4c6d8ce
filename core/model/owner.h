// Whose code a function is: the user's or a library's. This is what a profile itself says; core/query/owners.h adds the
// user's corrections. docs/your-code.md gives the rules.
#pragma once

#include "core/model/code_owner.h"
#include "core/model/symbols.h"

// A CodeOwner for each function, released with free(). The symbols must be complete.
uint8_t *owner_classify(const Recording *recording, const Symbols *symbols);

// Whose it is, such as "Your code" or "A library's".
const char *owner_title(CodeOwner owner);

// The evidence, as a clause such as "it runs in the kernel".
const char *owner_reason(CodeOwner owner);
