// The words for a profile that both the reports and the explorer show. Texts are whole, and not yet inert.
#pragma once

#include "core/query/problems.h"

// Says in plain words what the weights are and add up to: "CPU 8.00 s of 8.01 s  40,014 samples", "1.20 G cycles (a
// count)", or for a diff "CPU 8.00 s -> 6.00 s (-25.0%)". Two spaces part the figures, the most telling first.
void describe_event(const Analysis *analysis, StrBuf *out);

// Adds "named 88%  stacks 99%", without the second part if the format cannot tell, and with "inferred 40%"
// if some names are guesses. A share in which the sides of a diff differ is given as "61%->100%".
void describe_coverage(const Analysis *analysis, StrBuf *out);

// Adds "time 1.50 s to the end".
void describe_time_range(const Filter *filter, StrBuf *out);

// Adds the active filters and transforms, separated by commas; nothing if there are none.
void describe_selection(const Analysis *analysis, StrBuf *out);

// Adds the marks for a row, such as "inlined" or "stripped", separated by commas; nothing if there are none. With
// `brief`, "inlined" is "i", and a row that has a sign goes without its cause.
void describe_marks(const Symbols *symbols, FunctionId id, uint8_t frame_flags, bool brief, StrBuf *out);

// "?" for code without a name, "!" for the root of broken stacks, and otherwise "".
const char *describe_sign(const Function *function);

// Why a profile for which problems_mostly_broken holds has no tree to speak of, as a clause.
const char *describe_broken_stacks(const Analysis *analysis);

// Receives one labelled paragraph, which may hold newlines. An empty label and text make a blank line.
typedef void ParagraphSink(void *context, const char *label, const char *text);

// Files, command, host, events, losses and load notes.
void describe_recording(const Recording *recording, ParagraphSink *sink, void *context);

// Why, the fix, whether to record again, the callers that lead into the gap, and the evidence.
void describe_diagnosis(const Analysis *analysis, DiagnosisId id, ParagraphSink *sink, void *context);

// The diagnosis's own reason or, if it has none, what its cause means.
const char *describe_reason(const Symbols *symbols, const Diagnosis *diagnosis);

// "recursive, 12 deep" at the outermost call of a recursion, "again" at an inner one, and otherwise nothing.
void describe_recursion(FoldMark fold, bool brief, StrBuf *out);
