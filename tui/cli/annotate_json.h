// The JSON of `annotate` and `types`. docs/annotate.md lists the keys.
#pragma once

#include "loaders/annotate/listing/annotation.h"
#include "loaders/annotate/types/type_profile.h"

#include <stdio.h>

void annotate_print_json(FILE *out, const Annotation *annotation);
void types_print_json(FILE *out, const TypeProfile *profile);
