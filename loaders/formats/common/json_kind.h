// Which JSON format an input has. The members of an object may come in any order, so the outermost ones are walked
// until one tells, however far into the file it stands. Text inside other values is never taken for a key.
#pragma once

#include "loaders/input/input.h"

typedef enum {
    JSON_UNKNOWN,
    JSON_FIREFOX,
    JSON_SPEEDSCOPE,
    JSON_TRACE_EVENTS,
    JSON_V8_PROFILE
} JsonKind;

JsonKind json_kind(const Input *input);
