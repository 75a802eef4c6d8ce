// What perfwalk says about its own command line, made from the tables of commands, options and formats.
#pragma once

#include <stdio.h>

void usage_print_help(FILE *out);

// `shell` is "bash", "zsh" or "fish".
void usage_print_completion(FILE *out, const char *shell);
