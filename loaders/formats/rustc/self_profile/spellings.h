// Takes the names of items out of the arguments of a self-profile's events. These are debug text that changes from
// release to release, so only paths are read.
//
// The front end numbers impls, in two spellings: `app::_[1]::{{impl}}::new` and `DefId(0:9 ~
// app[e077]::_#1::{impl#0}::new)`. LLVM names their types: `<app[e077e008]::Config as
// core[c1f1a4ba]::fmt::Debug>::fmt`.
#pragma once

#include "core/base/str.h"

typedef enum {
    KEY_NAMES_NOTHING,
    KEY_MENTIONS_ITEM, // As a type's argument, say. The query is about something else.
    KEY_NAMES_ITEM
} KeyMeaning;

// Replaces `path` with the crate's item in a query's key, spelt as `app::_#1::{impl#0}::new`. A closure, and whatever
// is inside the member of an impl, gives the function that holds it.
KeyMeaning spelling_read_key(Str key, Str crate_name, StrBuf *path);

// A function as LLVM names it, without generic arguments and hashes. A zeroed one is ready.
typedef struct {
    StrBuf self_type, trait_path; // Either may be empty.
    StrBuf path;                  // The whole path, or with a type only the member's name.
} InstanceName;

// Whether LLVM's argument is a function, and not a module or a loop.
bool spelling_is_instance(Str argument);

// Reads the function at the start of the text. A method of a type that is defined inside a method gives that method.
void spelling_read_instance(Str text, InstanceName *name);

// Advances past the next path of the crate in an instance's name, and returns the text from which
// spelling_read_instance reads the function that holds it. Empty if there is none.
Str spelling_next_mention(Str *rest, Str crate_name);

void spelling_free_instance(InstanceName *name);

// The parts of a path before and after its last "::". Without one, all of it is the last segment.
Str spelling_parent(Str path);
Str spelling_last_segment(Str path);
