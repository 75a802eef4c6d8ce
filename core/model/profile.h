// A recording with its symbols: what every query takes. It never changes, and is shared by counting references.
#pragma once

#include "core/model/symbols.h"

typedef struct {
    atomic_uint references;
    Recording *recording;
    Symbols *symbols;
} Profile;

// Retains the recording and takes over the symbols.
Profile *profile_new(Recording *recording, Symbols *symbols);

// The function of `to` that stands for function `id` of `from`: the one of the same name, or else the one that now
// covers its address. Returns NO_ID if there is none.
FunctionId profile_translate(const Profile *from, FunctionId id, const Profile *to);

Profile *profile_retain(Profile *profile);
void profile_release(Profile *profile);
