// Parses the command line, by the tables of commands and options.
#pragma once

#include "tui/cli/options.h"

// Fails for wrong usage. The options are to be released either way.
bool options_parse(Options *options, int argc, char **argv, Error *error);
void options_free(Options *options);
