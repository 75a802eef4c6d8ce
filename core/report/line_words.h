// The words for the user's costly lines that both the reports and the explorer show. Texts are not yet inert.
#pragma once

#include "core/query/costly.h"
#include "core/query/problems.h"

// Adds "words.cpp:24"; nothing for place 0.
void line_add_place(const Analysis *analysis, PlaceId place, StrBuf *out);

// The columns that the places of the `count` costliest lines need; 0 if none of them has a place.
int line_place_width(const Analysis *analysis, size_t count);

// The source text at a place, or "". A text that may have moved since the build is preceded by a remark.
void line_add_text(const LineTexts *texts, PlaceId place, StrBuf *out);

// Adds how a line's cost divides, as in "91% of it is in std::sort."
void line_add_sentence(const Analysis *analysis, const CostlyLine *line, StrBuf *out);

// Where the user's code has no lines, or its language's frames cannot be seen, this adds that and the fix as two short
// sentences, and returns true.
bool line_add_notice(const Analysis *analysis, const Problems *problems, StrBuf *out);
