// Reads the comments that make a pprof file our snapshot.
#pragma once

#include "loaders/formats/common/marks.h"
#include "loaders/formats/pprof/pprof_file.h"

typedef struct {
    StrId defined_in; // A builder string.
    uint8_t traits;
} FunctionMarks;

typedef struct {
    FunctionMarks *functions; // For each row of the functions.
    ModuleId *modules;        // For each row of the mappings; NO_ID where no comment describes it.
    FrameMarks *marks;        // For each row of the locations.
    EventId *events;          // For each sample type.
} Snapshot;

// Adds the source's description, its facts, notes, events, modules and diagnoses. Returns false, and fills nothing, if
// the file is to be read as any other tool's; a note then says why, unless it never was a snapshot.
bool snapshot_read(Snapshot *snapshot, const PprofFile *file, const Load *load);

void snapshot_free(Snapshot *snapshot);
