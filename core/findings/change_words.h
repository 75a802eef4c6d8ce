// The words for a diff's changes and for its two runs, which both its report and the explorer show. Texts are not yet
// inert.
#pragma once

#include "core/findings/changes.h"

// Adds "shrank from 640 ms to 12.0 ms", or "is new, with 40.0 ms".
void change_words_add_costs(const Analysis *analysis, const FunctionChange *change, StrBuf *out);

// Adds a sentence for each thing that bears on how the runs compare, with a space between them: that they took equally
// long, that nothing was rebuilt, that waits changed, that one was starved of CPU, that they were repeated. Nothing if
// there is none.
void change_words_add_runs(const Analysis *analysis, StrBuf *out);
