// What the feature sections say about the recording as a whole.
#pragma once

#include "core/model/builder.h"
#include "loaders/formats/perf/file.h"

// The text of a feature that is one string, or empty.
Str features_text(const PerfFile *file, unsigned feature);

// Whether perfwalk's own recorder wrote the file.
bool features_are_ours(const PerfFile *file);

// The jitdump or perf map that the recorder kept for a process, to be released with free(). NULL if there is none, or
// it is damaged.
char *features_jit_file(const PerfFile *file, JitFileKind kind, uint32_t pid, size_t *size);

// Names the attrs that have no name yet.
void features_name_events(PerfFile *file);

// Takes the body of an EVENT_UPDATE record, which may name an attr.
void features_update_event(PerfFile *file, Cursor body);

// Describes the builder's source, and adds the facts for the information page.
void features_describe(const PerfFile *file, Builder *builder);
