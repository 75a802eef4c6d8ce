// A profile as V8 writes it: a tree of nodes, and samples that name a node each. It comes whole in a .cpuprofile, or in
// chunks among trace events. The `stackFrames` and `samples` of a trace are the same in other words.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/input/json_scan.h"

typedef struct {
    uint32_t line;
    double ticks;
} V8Line;

typedef struct {
    uint32_t parent;   // An index, or NO_ID.
    Location location; // Without a line.
    bool is_defined, is_root, is_idle;
    double hits, bytes;
    uint32_t next_line, line_end; // In `lines`: where its own samples fell.
    StackId stack;                // NO_ID until it is needed.
} V8Node;

typedef struct {
    uint32_t node, line;
    ThreadId thread; // NO_ID for that of the whole profile.
    double time;     // In microseconds.
    double weight;   // 0 for V8's own, whose times come apart from them, and are their weights.
} V8Sample;

// Zeroed but for the builder, it is ready.
typedef struct {
    Builder *builder;
    StrPool ids; // A node's index is its id's number here.
    VEC(V8Node) nodes;
    VEC(V8Line) lines;
    VEC(V8Sample) samples;
    VEC(double) deltas, times; // Of the samples, in one form or the other.
    IdVec sample_lines;
    double start, end;
    StrBuf scratch;
} V8Profile;

// Steps over an object that holds a profile or a chunk of one.
void v8_profile_read(V8Profile *profile, JsonScan *scan);

// Steps over a trace's `stackFrames`.
void v8_profile_read_frames(V8Profile *profile, JsonScan *scan);

// The index of the node with the id that the scan stands before. The node may be defined later.
uint32_t v8_profile_node(V8Profile *profile, JsonScan *scan);

// Gives each sample its time, and puts them in that order.
void v8_profile_order(V8Profile *profile);

typedef VEC(Sample) V8SampleList;

// Where the samples of one file's profiles go, in a list for each event. Zeroed, it is ready.
typedef struct {
    V8SampleList timed, busy, counted, allocated;
    size_t undefined; // Samples whose node the file does not define.
} V8Samples;

// Takes the samples of a profile that has been ordered, and releases it.
void v8_samples_add(V8Samples *samples, V8Profile *profile, ThreadId thread);

// Adds the events, and releases the samples. Returns the name of the first event, or NULL if there is none.
const char *v8_samples_finish(V8Samples *samples, Builder *builder, uint32_t flags);

void v8_profile_free(V8Profile *profile);
