// What one path or name tells of whose code it is. Each test returns OWNER_REMAINS where it tells nothing.
#pragma once

#include "core/base/str.h"
#include "core/model/code_owner.h"

// A source file.
CodeOwner library_by_source(Str path);

// A binary. Only shared libraries count, so the executable of a packaged server stays the user's.
CodeOwner library_by_module(Str path);

// A function's namespace, package or well-known name. Go's packages are too plain to go by unless `is_go`.
CodeOwner library_by_name(Str name, bool is_go);

// OWNER_START_UP or OWNER_DISPATCH, for the name of a function that is known to be a library's.
CodeOwner library_glue(Str name);

// Whether a module of this name runs programs in another language.
bool library_is_interpreter(Str module);

// Whether a binary lies where a Linux distribution, or Android, installs its own.
bool library_is_system_path(Str path);

// Whether this is where a thread enters the kernel, for inputs that do not mark the kernel's frames.
bool library_is_kernel_entry(Str name);

// Whether a hard or soft interrupt enters the kernel at a function of this name.
bool library_name_enters_interrupt(Str name);

// Whether any folder of a path is one in which projects keep their dependencies.
bool library_is_among_dependencies(Str path);

// Whether a binary lies where programs are installed, and not where they are built.
bool library_is_packaged(Str path);

// Whether the first lines of a source file say that a tool wrote it.
bool library_is_generated_text(Str head);

// Whether a source file is the input of a generator of scanners or parsers.
bool library_is_grammar(Str path);

// Whether a function of this name shows that its module's main is a runtime's.
bool library_brings_main(Str name);

// Both are for the names of a library's functions.
bool library_is_allocator(Str name);
bool library_fills_memory(Str name);

// "malloc" for xmalloc, and "write" for safe_write. Empty for a name that is not a wrapper's.
Str library_wrapped_name(Str name);
