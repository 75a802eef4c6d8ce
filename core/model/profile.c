#include "core/model/profile.h"

Profile *profile_new(Recording *recording, Symbols *symbols) {
    Profile *profile = memory_zeroed(1, sizeof *profile);
    profile->references = 1;
    profile->recording = recording_retain(recording);
    profile->symbols = symbols;
    return profile;
}

static Str module_path(const Recording *recording, const Location *location) {
    return location->module == NO_ID
               ? STR("")
               : strpool_str(&recording->strings, recording->modules.items[location->module].path);
}

static LocationId translate_location(const Recording *from, LocationId id, const Recording *to) {
    const Location *wanted = &from->locations.items[id];
    if (!(wanted->flags & LOCATION_HAS_ADDRESS))
        return NO_ID;
    if (from == to)
        return id;
    for (LocationId other = 0; other < to->locations.count; other++) {
        const Location *location = &to->locations.items[other];
        if (location->address == wanted->address && (location->flags & LOCATION_HAS_ADDRESS) &&
            str_equal(module_path(to, location), module_path(from, wanted)))
            return other;
    }
    return NO_ID;
}

static FunctionId function_at(const Symbols *symbols, LocationId location) {
    return symbols->frames.items[symbols->runs[location].first].function;
}

FunctionId profile_translate(const Profile *from, FunctionId id, const Profile *to) {
    if (from == to || id == NO_ID || id == FUNCTION_ROOT)
        return id;
    const Function *function = symbols_function(from->symbols, id);
    const StrPool *strings = &from->symbols->strings;
    FunctionId same = symbols_find(to->symbols, function->kind, strpool_str(strings, function->name),
                                   strpool_str(strings, function->module), function->cause);
    if (same != NO_ID || function->example == NO_ID)
        return same;
    LocationId location = translate_location(from->recording, function->example, to->recording);
    if (location == NO_ID)
        return NO_ID;
    FunctionId found = function_at(to->symbols, location), group = symbols_function(to->symbols, found)->group;
    bool was_group = symbols_function(from->symbols, function_at(from->symbols, function->example))->group == id;
    return was_group && group ? group : found;
}

Profile *profile_retain(Profile *profile) {
    atomic_fetch_add(&profile->references, 1);
    return profile;
}

void profile_release(Profile *profile) {
    if (!profile || atomic_fetch_sub(&profile->references, 1) != 1)
        return;
    symbols_free(profile->symbols);
    recording_release(profile->recording);
    free(profile);
}
