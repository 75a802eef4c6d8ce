// The words for a diff's changes and for its two runs, which both its report and the explorer show. Texts are not yet
// inert.
#pragma once

#include "core/findings/changes.h"

// Adds what follows the function's name, as in "shrank from 640 ms to 12.0 ms, and was edited."
void change_words_add_costs(const Analysis *analysis, const FunctionChange *change, StrBuf *out);

// Adds the text of its line, without tabs.
void change_words_add_code(const FunctionChange *change, StrBuf *out);

// The sentence for a diff in which changes_rank finds nothing.
const char *change_words_for_none(const Analysis *analysis);

// Adds a sentence for each thing that bears on how the runs compare, with a space between them: that the commands
// differ, that they took equally long, that nothing was rebuilt or all moved alike, that waits changed, that one was
// starved of CPU, that they were repeated. Nothing if there is none.
void change_words_add_runs(const Analysis *analysis, StrBuf *out);
