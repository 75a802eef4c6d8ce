// A kernel's list of symbols, as /proc/kallsyms gives it. Once read, any thread may use it.
#pragma once

#include "core/base/str.h"

typedef struct Kallsyms Kallsyms;

// Returns NULL and sets errno if the file cannot be read.
Kallsyms *kallsyms_read(const char *path);

// True if the list has symbols, and the kernel has given zero for every address.
bool kallsyms_hidden(const Kallsyms *list);

// The address of one of the kernel's own symbols.
bool kallsyms_address(const Kallsyms *list, const char *name, uint64_t *address);

// The page at which a module's code begins.
bool kallsyms_module_start(const Kallsyms *list, Str module, uint64_t *address);

// The function at an address, if it belongs to `module`, which is empty for the kernel itself. The list gives no sizes,
// so a function ends at the next symbol.
bool kallsyms_find(const Kallsyms *list, uint64_t address, Str module, Str *name);

// Accepts NULL.
void kallsyms_free(Kallsyms *list);
