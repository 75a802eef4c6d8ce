#include "loaders/input/unit_words.h"

#include <strings.h>

static const struct {
    const char *words; // Separated by spaces.
    ScaledUnit meaning;
} UNITS[] = {
    {"samples sample", {UNIT_SAMPLES, 1}},
    {"nanoseconds nanosecond ns", {UNIT_NANOSECONDS, 1}},
    {"microseconds microsecond us \u00b5s \u03bcs", {UNIT_NANOSECONDS, 1e3}},
    {"milliseconds millisecond msec ms", {UNIT_NANOSECONDS, 1e6}},
    {"seconds second sec s", {UNIT_NANOSECONDS, 1e9}},
    {"bytes byte b", {UNIT_BYTES, 1}},
    {"kilobytes kilobyte kb", {UNIT_BYTES, 1 << 10}},
    {"megabytes megabyte mb", {UNIT_BYTES, 1 << 20}},
    {"gigabytes gigabyte gb", {UNIT_BYTES, 1 << 30}},
};

ScaledUnit unit_words_parse(Str word) {
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        for (Str rest = str_from(UNITS[i].words); rest.len;) {
            Str known = str_cut(&rest, ' ');
            if (known.len == word.len && strncasecmp(known.ptr, word.ptr, word.len) == 0)
                return UNITS[i].meaning;
        }
    }
    return (ScaledUnit){UNIT_EVENTS, 1};
}
