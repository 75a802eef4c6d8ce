// Advice on the causes that lie in a module's files. Each function takes a case that has a Binary.
#pragma once

#include "loaders/advice/advice_case.h"

void advise_stripped(Case *subject);
void advise_absent_file(Case *subject); // Missing, unreadable or another build, whichever the Binary says.
void advise_symbol_gap(Case *subject);
void advise_unverified_binary(Case *subject);
void advise_incomplete_debug_info(Case *subject);
