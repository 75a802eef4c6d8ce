// Reads JSON value by value, without building a tree of it, so that a file of any size costs no memory. A syntax error
// or an early end sets `failed`, which stays set and ends every loop, so a parser checks once.
//
//     if (scan_enter(scan, '{'))
//         for (Str key; scan_member(scan, &key);)
//             ...take the value with one call...
//
// A scan may be copied, to come back to a value later. A call that asks for one type steps over a value of another.
#pragma once

#include "loaders/input/pace.h"

typedef struct {
    Str text;
    size_t position; // After a failure, where the fault is: the text's length if it ends early.
    bool failed;
    Pace pace;
} JsonScan;

// Stands before the whole input, and keeps pace with it. Being cancelled is a failure.
JsonScan scan_open(const Input *input, Progress *progress);

// The first character of the next value, or 0 at the end and after a failure.
char scan_peek(JsonScan *scan);

// Steps into an object ('{') or an array ('[').
bool scan_enter(JsonScan *scan, char opener);

// Both return false, and step out, after the last one. A key is given as it is spelled.
bool scan_member(JsonScan *scan, Str *key);
bool scan_element(JsonScan *scan);

// Steps over a value, and returns its spelling.
Str scan_value(JsonScan *scan);

// Steps over a value, and returns a scan that stands before it.
JsonScan scan_defer(JsonScan *scan);

// A scan that stands before the value of one member of an object. It has failed if there is none.
JsonScan scan_find(JsonScan object, const char *key);

// That member as a number, or 0.
double scan_find_number(JsonScan object, const char *key);

// A string's text, or the spelling of a number; otherwise empty. It lies in `scratch` if it had escapes.
Str scan_text(JsonScan *scan, StrBuf *scratch);

// Returns false for anything but a finite number, which may be in quotes.
bool scan_number(JsonScan *scan, double *value);

// A whole number below NO_ID, or else NO_ID.
uint32_t scan_index(JsonScan *scan);

// Adds a phrase such as "is cut short at line 3, column 7" for a scan that has failed.
void scan_describe_failure(const JsonScan *scan, StrBuf *out);
