// The words for lines and findings that both the reports and the explorer show. Texts are not yet inert.
#pragma once

#include "core/findings/findings.h"
#include "core/model/units.h"
#include "core/query/costly.h"

// Both add "words.cpp:24"; nothing where there is no line.
void line_add_source(const Analysis *analysis, SourcePlace source, StrBuf *out);
void line_add_place(const Analysis *analysis, PlaceId place, StrBuf *out);

// The source text at a place, or "". A text that may have moved since the build is preceded by a remark.
void line_add_text(const LineTexts *texts, PlaceId place, StrBuf *out);

// The columns that the places of the first `count` findings need; 0 if none of them has a place.
int line_place_width(const Findings *findings, size_t count);

// The same for the `count` costliest lines.
int line_costly_place_width(const Analysis *analysis, size_t count);

// What a finding costs: as a share of its event, or as an amount if `absolute` or if a share would mislead beside the
// analysis that is shown.
Figure line_finding_cost(const Findings *findings, const Finding *finding, const Analysis *shown, bool absolute);
