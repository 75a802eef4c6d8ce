// An index of a pprof file: where its strings and rows are. A row may refer to one that comes later, so the file is
// indexed before anything in it is read. The samples are left where they are.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/pprof/pprof_schema.h"
#include "loaders/formats/pprof/protobuf.h"

typedef struct {
    VEC(Cursor) rows;
    IdMap by_id; // To an index in `rows`.
} PprofTable;

typedef struct {
    Cursor whole; // As far as it is intact.
    VEC(Str) strings;
    VEC(Cursor) sample_types;
    PprofTable mappings, locations, functions;
    ProtoNumbers comments;
    uint64_t numbers[PPROF_FIELDS]; // The fields that are single numbers.
    uint32_t tables_crc;            // Of the mappings, locations and functions, in the file's order.
} PprofFile;

// Damage at the end gives a note. The file is to be released either way.
bool pprof_file_index(PprofFile *file, const Load *load, Error *error);

// Empty for an index that is not in the table.
Str pprof_file_string(const PprofFile *file, uint64_t index);

// pprof has no magic number, so this sees whether the start of the input parses as a profile.
Sniff pprof_file_sniff(const Input *input);

void pprof_file_free(PprofFile *file);
