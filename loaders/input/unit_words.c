#include "loaders/input/unit_words.h"

#include "core/base/match.h"

static const struct {
    Words words;
    ScaledUnit meaning;
} UNITS[] = {
    {WORDS("samples", "sample"), {UNIT_SAMPLES, 1}},
    {WORDS("nanoseconds", "nanosecond", "ns"), {UNIT_NANOSECONDS, 1}},
    {WORDS("microseconds", "microsecond", "us", "\u00b5s", "\u03bcs"), {UNIT_NANOSECONDS, 1e3}},
    {WORDS("milliseconds", "millisecond", "msec", "ms"), {UNIT_NANOSECONDS, 1e6}},
    {WORDS("seconds", "second", "sec", "s"), {UNIT_NANOSECONDS, 1e9}},
    {WORDS("bytes", "byte", "b"), {UNIT_BYTES, 1}},
    {WORDS("kilobytes", "kilobyte", "kb"), {UNIT_BYTES, 1 << 10}},
    {WORDS("megabytes", "megabyte", "mb"), {UNIT_BYTES, 1 << 20}},
    {WORDS("gigabytes", "gigabyte", "gb"), {UNIT_BYTES, 1 << 30}},
};

ScaledUnit unit_words_parse(Str word) {
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        for (Words known = UNITS[i].words; *known; known++)
            if (str_is_nocase(word, *known))
                return UNITS[i].meaning;
    return (ScaledUnit){UNIT_EVENTS, 1};
}
