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
