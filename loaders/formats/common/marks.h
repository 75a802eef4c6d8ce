// What we know of a frame or an event beyond what other tools' formats hold, in the words that our exports use for it.
// Files keep these words for ever: add to them, and never change one.
#pragma once

#include "core/model/builder.h"
#include "core/model/symbols.h"
#include "core/report/json.h"
#include "loaders/input/json_scan.h"

typedef enum {
    MARKS_FRAME, // FRAME_ and LOCATION_ flags.
    MARKS_EVENT,
    MARKS_MODULE,
    MARKS_FUNCTION // TRAIT_ flags.
} MarkSet;

// Writes the member "marks", an array of words, unless there are none.
void marks_write(JsonWriter *writer, MarkSet set, uint32_t flags);
void marks_write_event(JsonWriter *writer, Measure measure, uint32_t flags);

// The functions that read take an object, and give zero for a member that it lacks. Unknown words are passed over.
uint32_t marks_read(JsonScan object, MarkSet set);

// A value's text, kept by the builder.
Str marks_keep_text(JsonScan value, Builder *builder);

// A string member, as a builder string or as its text.
Str marks_read_text(JsonScan object, const char *key, Builder *builder);
StrId marks_read_string(JsonScan object, const char *key, Builder *builder);

// The member "cause".
Cause marks_read_cause(JsonScan object);

// The member "unit", which is one of unit_name's words. Any other gives UNIT_EVENTS.
Unit marks_read_unit(JsonScan object);

// What the event of this name measures.
Measure marks_read_measure(JsonScan object, Str name);

typedef struct {
    uint16_t flags;
    uint8_t cause, wait;
    StrId remark; // A builder string.
} FrameMarks;

// The members "marks", "cause", "wait" and "remark" of a frame of `function`. Each is written only if it has a value.
void marks_write_frame(JsonWriter *writer, const Symbols *symbols, FunctionId function, uint32_t flags);
FrameMarks marks_read_frame(JsonScan object, Builder *builder);

// Adds a location that we exported. The root of a broken stack keeps only its cause and its module.
LocationId marks_restore(Builder *builder, Location location, FrameMarks marks);

// Gives a location the name that another tool wrote: demangled if need be, and marked as a gap if it is none.
void marks_name_foreign(Builder *builder, Location *location, Str name);
