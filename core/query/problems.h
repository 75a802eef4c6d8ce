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

// Released with vec_free.
Problems problems_rank(const Analysis *analysis);

// The named functions that call into a gap or, for a broken stack, the outermost frames that are left; costliest first.
FlatRows problems_neighbours(const Analysis *analysis, DiagnosisId diagnosis);

// The name of the module that a diagnosis is about, or "".
const char *problems_module_name(const Profile *profile, DiagnosisId diagnosis);

// True if the event can tell and over half of its stacks are broken, so that the tree would mislead.
bool problems_mostly_broken(const Analysis *analysis);
