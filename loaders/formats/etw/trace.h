// Makes one recording of the .etl files that a tool wrote together. Samples, stacks, images and identities may each be
// in any of them.
#pragma once

#include "loaders/formats/common/format.h"

typedef struct Trace Trace;

Trace *trace_new(const Load *load);

// Fails if the input is no trace. It may be closed afterwards.
bool trace_read(Trace *trace, const Input *input, Error *error);

// Gives the builder what was read. Fails if that holds no samples.
bool trace_finish(Trace *trace, Error *error);

void trace_free(Trace *trace);
