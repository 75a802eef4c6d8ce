// Disassembles each copy of the annotated function that has samples, and gives its instructions their costs.
#pragma once

#include "loaders/annotate/listing/annotator.h"

// Fills in the annotation's bodies and instructions, and the annotator's instruction_of_hit.
void bodies_add(Annotator *annotator, const Subject *subject);
