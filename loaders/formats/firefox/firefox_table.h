// One object of a Firefox profile, read in a single pass: a process, what its threads share, or a thread. Only the
// columns that we use are kept, so markers cost no memory. Tables come in two layouts. The "processed" format, which
// samply writes, has an array for each column; the "Gecko" format, which Firefox itself writes, has an array for each
// row and a schema.
#pragma once

#include "core/base/arena.h"
#include "core/base/vec.h"
#include "loaders/input/json_scan.h"

typedef enum {
    SAMPLE_STACK,
    SAMPLE_TIME,
    SAMPLE_TIME_DELTA,
    SAMPLE_WEIGHT,
    SAMPLE_PROCESSOR_TIME,
    STACK_FRAME,
    STACK_PREFIX,
    STACK_PREFIX_OFFSET,
    FRAME_FUNCTION,
    FRAME_ADDRESS,
    FRAME_LIBRARY,
    FRAME_LINE,
    FRAME_INLINE_DEPTH,
    FRAME_FLAGS,
    FRAME_TEXT,
    FUNCTION_NAME,
    FUNCTION_RESOURCE,
    FUNCTION_FILE,
    FUNCTION_SOURCE,
    FUNCTION_FLAGS,
    RESOURCE_LIBRARY,
    SOURCE_FILE,
    FIREFOX_COLUMNS
} FirefoxColumnId;

// The members that are not tables.
typedef enum {
    MEMBER_META,
    MEMBER_LIBRARIES,
    MEMBER_SHARED,
    MEMBER_THREADS,
    MEMBER_PROCESSES,
    MEMBER_PROFILE,
    MEMBER_NAME,
    MEMBER_PROCESS_NAME,
    MEMBER_PID,
    MEMBER_TID,
    MEMBER_WEIGHT_TYPE, // Of the table of samples.
    FIREFOX_MEMBERS
} FirefoxMemberId;

// NaN stands for null. A column that the object lacks has no `items`.
typedef VEC(double) FirefoxColumn;
typedef VEC(Str) FirefoxStrings;

typedef struct {
    FirefoxColumn columns[FIREFOX_COLUMNS];
    FirefoxStrings strings;
    Arena arena;
    JsonScan members[FIREFOX_MEMBERS]; // Each stands before its value, or is zeroed.
} FirefoxObject;

// Steps over the object. If that fails, so does the scan, and the result is still to be released.
FirefoxObject firefox_object_read(JsonScan *scan);
void firefox_object_free(FirefoxObject *object);

static inline bool firefox_object_has(const FirefoxObject *object, FirefoxMemberId member) {
    return object->members[member].text.ptr;
}

// NaN if there is no such row.
double firefox_cell(const FirefoxColumn *column, size_t row);

// A cell that refers to a row of another table. NO_ID for null or a negative number.
uint32_t firefox_index(const FirefoxColumn *column, size_t row);
