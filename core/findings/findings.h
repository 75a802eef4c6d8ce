// The one ranked list of what to change. The explorer and `perfwalk hot` show it, and work out no answer of their own.
// docs/your-code.md gives the rules.
#pragma once

#include "core/findings/finding.h"

// A zeroed one is empty.
typedef struct {
    FindingList list;   // Best first.
    Evidence evidence;  // Retained.
    bool is_flat;       // As in Survey.
    bool shows_amounts; // Both events have weighty findings, and shares of two wholes could not be compared.
    Arena texts;
} Findings;

// The event that tells best what was running.
EventId findings_work_event(const Recording *recording);

// The analyses for a query that asks for lines. With `weighs_both`, they are of the work event and of wall time, and
// otherwise of the query's own event. One of them is always of that. Whatever of `previous` still holds is reused.
// Fails as analysis_run does, and `work` is then NULL.
Evidence evidence_gather(Profile *profile, const Query *query, bool weighs_both, Evidence previous, Progress *progress,
                         Error *error);

// The analysis of an event, or NULL.
Analysis *evidence_of(Evidence evidence, EventId event);
Evidence evidence_retain(Evidence evidence);
void evidence_release(Evidence evidence);

// Takes over the evidence.
Findings findings_rank(Evidence evidence, LineReader source, SideReader sides);

// The best finding that has a row, or NULL.
const Finding *findings_first_with_row(const Findings *findings);

// The best finding at a row of an analysis, or NULL.
const Finding *findings_at(const Findings *findings, const Analysis *analysis, NodeId node);

// "line", "call" and so on. Stable.
const char *finding_kind_name(FindingKind kind);

// Whether its row is a cost to cut, and not only something to know.
bool finding_is_cost(const Finding *finding);

// Whether its figure is a sum, of which its row shows only a part.
bool finding_exceeds_row(const Finding *finding);

void findings_free(Findings *findings);
