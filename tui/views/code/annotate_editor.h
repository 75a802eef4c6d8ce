// Opens a source file in the user's editor.
#pragma once

#include "loaders/annotate/listing/source.h"
#include "tui/explorer/explorer.h"

// Runs $VISUAL, $EDITOR or else vi at the line, and says in the footer what went wrong, if anything.
void annotate_edit(Explorer *explorer, const SourceFile *file, uint32_t line);
