#include "loaders/symbols/naming.h"

void naming_set_name(Naming *naming, size_t index, Str name, Cause cause) {
    naming->results[index] = (NamedLocation){(uint32_t)naming->frames.count, 1, cause};
    vec_push(&naming->frames, (NamedFrame){.name = name});
}

void naming_give_up(Naming *naming, Cause cause) {
    for (size_t i = 0; i < naming->count; i++)
        if (cause_class(naming->recording->locations.items[naming->locations[i]].cause) != CAUSE_CLASS_UNNAMED)
            naming->results[i].cause = cause;
}
