// The state that the steps of annotation_make share. For this folder only.
#pragma once

#include "loaders/annotate/listing/annotated_code.h"
#include "loaders/annotate/machine/image.h"
#include "loaders/annotate/types/hits.h"
#include "loaders/annotate/types/types.h"

typedef struct {
    Annotation *annotation;
    Progress *progress;
    Images images;
    Types types;
    Hits hits;
    uint32_t *instruction_of_hit; // NO_ID where the code cannot be shown.

    StrPool texts; // File names and notes, so that each is kept once.
    IdMap file_of_name, line_of_place, noted;
} Annotator;

const char *annotator_keep(Annotator *annotator, Str text);
PRINTF_LIKE(2, 3) void annotator_note(Annotator *annotator, const char *format, ...);

// Finds and reads a source file of a module, or else, for NO_ID, of that input.
SourceFile annotator_read_source(Images *images, SourceId source, ModuleId module, const char *name, Arena *arena);

// Adds the line if it is new, and reads its file if that is. `module` may be NO_ID.
uint32_t annotator_line(Annotator *annotator, ModuleId module, Str file, uint32_t number);

void annotator_free(Annotator *annotator);
