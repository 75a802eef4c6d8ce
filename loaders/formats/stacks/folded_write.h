// Writes collapsed stacks: a line for each node that has weight of its own, with two counts for a diff.
#pragma once

#include "loaders/formats/common/format.h"

bool folded_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);
