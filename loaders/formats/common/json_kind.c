#include "loaders/formats/common/json_kind.h"

#include "loaders/input/json_scan.h"

// A key tells if its value has the member `within`; an array stands for its first element. The first match wins.
static const struct {
    const char *key, *within;
    JsonKind kind;
} TELLING_KEYS[] = {
    {"traceEvents", NULL, JSON_TRACE_EVENTS}, {"stackFrames", NULL, JSON_TRACE_EVENTS},
    {"ph", NULL, JSON_TRACE_EVENTS},          {"meta", "preprocessedProfileVersion", JSON_FIREFOX},
    {"meta", "markerSchema", JSON_FIREFOX},   {"libs", "breakpadId", JSON_FIREFOX},
    {"threads", "samples", JSON_FIREFOX},     {"processes", "threads", JSON_FIREFOX},
    {"profile", "meta", JSON_FIREFOX},        {"profile", "threads", JSON_FIREFOX},
    {"shared", "frames", JSON_SPEEDSCOPE},    {"profiles", "unit", JSON_SPEEDSCOPE},
    {"profiles", "type", JSON_SPEEDSCOPE},    {"nodes", "callFrame", JSON_V8_PROFILE},
    {"head", "callFrame", JSON_V8_PROFILE},   {"head", "functionName", JSON_V8_PROFILE},
    {"profile", "nodes", JSON_V8_PROFILE},    {"profile", "head", JSON_V8_PROFILE},
};

static bool has_member(JsonScan value, const char *key) {
    if (scan_peek(&value) == '[')
        scan_enter(&value, '[');
    return !scan_find(value, key).failed;
}

static JsonKind kind_of_member(Str key, JsonScan value) {
    if (str_is(key, "$schema") && str_contains(scan_value(&value), "speedscope"))
        return JSON_SPEEDSCOPE;
    for (size_t i = 0; i < COUNT_OF(TELLING_KEYS); i++)
        if (str_is(key, TELLING_KEYS[i].key) && (!TELLING_KEYS[i].within || has_member(value, TELLING_KEYS[i].within)))
            return TELLING_KEYS[i].kind;
    return JSON_UNKNOWN;
}

static JsonKind kind_of_object(JsonScan *scan) {
    bool is_object = scan_enter(scan, '{');
    for (Str key; is_object && scan_member(scan, &key); scan_value(scan)) {
        JsonKind kind = kind_of_member(key, *scan);
        if (kind != JSON_UNKNOWN)
            return kind;
    }
    return JSON_UNKNOWN;
}

JsonKind json_kind(const Input *input) {
    if (input->is_directory)
        return JSON_UNKNOWN;
    JsonScan scan = scan_open(input, NULL);
    if (scan_peek(&scan) == '{')
        return kind_of_object(&scan);
    // Only trace events come as a bare array.
    if (scan_peek(&scan) == '[')
        for (scan_enter(&scan, '['); scan_element(&scan) && scan_peek(&scan) == '{';)
            if (kind_of_object(&scan) == JSON_TRACE_EVENTS)
                return JSON_TRACE_EVENTS;
    return JSON_UNKNOWN;
}
