// The strings, mappings, functions and locations of a pprof file that is being written. Each gets its row when a sample
// first needs it, so the file says nothing of code that the filters leave out.
#pragma once

#include "core/query/analysis.h"

// The locations whose outermost frames have the same marks, cause and remark.
typedef struct {
    Frame example;
    IdVec locations; // pprof's ids.
} FrameGroup;

typedef struct {
    ModuleId module;
    BuildId build_id; // Known once the tables are encoded.
    uint64_t last_address;
} PprofMapping;

// One frame of a sample's stack.
typedef struct {
    LocationId location; // NO_ID for a frame that a transform made up.
    Frame frame;
} PlacedFrame;

typedef struct {
    const Profile *profile;
    bool has_parallel_work;
    StrPool strings; // The string table: a StrId is an index of it.

    VEC(PprofMapping) mappings; // The id of each is its index plus one.
    uint32_t *mapping_ids;      // For each module, or 0.
    StrPool locations;          // Each is its group's index, then its message without the id, which is its StrId.
    VEC(uint64_t) order;        // For each of them, where its frames stand in our symbols, and then its id.
    uint32_t *whole_locations;  // For each of our locations, the id that has all its frames, or 0.
    VEC(Frame) functions;       // The id of each is its index plus one.
    IdMap function_ids;         // By function and file.
    VEC(FrameGroup) groups;
    IdMap group_ids;
    IdMap stack_strings;

    VEC(PlacedFrame) frames;
    StrBuf message, part;
} PprofTables;

PprofTables pprof_tables_new(const Profile *profile);

// pprof's strings are UTF-8, so a byte that is not becomes U+FFFD.
uint32_t pprof_tables_string(PprofTables *tables, const char *text);

typedef struct {
    bool has_leaf; // The innermost frame is among them, so the sample's calls are still those of its leaf.
    bool parallel; // One of them ran beside its caller.
} KeptStack;

// Adds the packed location ids of the frames that the analysis leaves of a sample, which ends at `node`.
KeptStack pprof_tables_add_stack(PprofTables *tables, const Analysis *analysis, size_t sample, NodeId node,
                                 StrBuf *out);

// A string that lists the location ids of a whole stack, as LABEL_WAKER_STACK has them.
uint32_t pprof_tables_stack_string(PprofTables *tables, StackId stack);

// Adds the mappings, locations and functions as fields of the profile, and returns the CRC-32 of their messages.
uint32_t pprof_tables_encode(PprofTables *tables, StrBuf *out);

void pprof_tables_free(PprofTables *tables);
