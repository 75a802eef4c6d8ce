// The rows of `xperf -a dumper`: the event's type, then its padded and unquoted fields.
#pragma once

#include "loaders/input/cells.h"
#include "loaders/input/lines.h"

typedef enum {
    XPERF_OTHER,
    XPERF_SAMPLE,
    XPERF_STACK,
    XPERF_IMAGE_LOAD,
    XPERF_IMAGE_LIST, // An image that was loaded when the trace began or ended.
    XPERF_SUMMARY
} XperfRow;

// A sample, or one frame of a stack.
typedef struct {
    uint64_t time; // In microseconds.
    uint32_t tid;
    uint64_t address;
    bool has_address; // Of a frame.
    // Of a sample, how many it stands for. Of a row of frames, the first one's place from the innermost, which is 1; or
    // 0.
    uint64_t number;
    size_t next_cell; // Where the row's next frame starts.
    Str process;      // Of a sample.
    Str frame;        // Image!Function.
} XperfEvent;

// True if the head of the input has rows or column headings of samples or stacks.
bool xperf_rows_recognise(const Input *input, bool *has_header);

// Column headings are XPERF_OTHER. Only the rows that matter are split into `cells`.
XperfRow xperf_rows_split(Cells *cells, Str line);

// Both return false for a malformed row.
bool xperf_rows_sample(Cells *cells, XperfEvent *event);
bool xperf_rows_frame(Cells *cells, XperfEvent *event);

// Moves to the next frame of the same row. Returns false after the last.
bool xperf_rows_next_frame(Cells *cells, XperfEvent *event);
