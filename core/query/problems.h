// The diagnoses that bear on the selected samples, ranked by what their fix would recover.
#pragma once

#include "core/query/flat.h"

typedef struct {
    DiagnosisId diagnosis;
    double self, total;
    double recovers;    // The weight whose innermost frame would get a name, or whose stack would get its root.
    uint32_t functions; // Rows that it affects.
} Problem;

typedef VEC(Problem) Problems;

// One for each cause and module name, with the user's own modules above the system's. Where several files or processes
// have one name, as a DLL's 32-bit and 64-bit builds do, the diagnosis is the costliest one's. Released with vec_free.
Problems problems_rank(const Analysis *analysis);

// Puts problems in the order of an earlier snapshot's, with new ones last.
void problems_keep_order(const Problems *earlier, Problems *problems);

// One for each diagnosis, by cost alone.
Problems problems_rank_files(const Analysis *analysis);

// Whether two diagnoses, either of which may be NO_ID, are listed as one problem.
bool problems_same(const Profile *profile, DiagnosisId a, DiagnosisId b);

// The named functions that call into a gap or, for a broken stack, the outermost frames that are left; costliest first.
FlatRows problems_neighbours(const Analysis *analysis, DiagnosisId diagnosis);

// The name of the module that a diagnosis is about, or "".
const char *problems_module_name(const Profile *profile, DiagnosisId diagnosis);

// True if the event can tell and over half of its stacks are broken, so that the tree would mislead.
bool problems_mostly_broken(const Analysis *analysis);
