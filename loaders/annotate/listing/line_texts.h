// Reads the text of the user's lines that an analysis points at.
#pragma once

#include "core/findings/findings.h"
#include "core/query/costly.h"

// The texts of the costliest lines, and of those of the rows that hold much of the selection. It reads files, so it
// blocks. Of a recording that has just been made it keeps those files: see kept_sources.h. Released with
// line_texts_free.
LineTexts line_texts_read(const Analysis *analysis, Progress *progress);

// As findings_rank, with the source at hand, and with the text of each finding's line. It blocks too.
Findings line_texts_rank_findings(Evidence evidence, Progress *progress);
