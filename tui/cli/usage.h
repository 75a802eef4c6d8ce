// What perfwalk says about its own command line, made from the tables of commands, options and formats.
#pragma once

#include "tui/cli/command_table.h"

#include <stdio.h>

void usage_print_help(FILE *out);
void usage_print_command(FILE *out, const Command *command);

// `shell` is "bash", "zsh" or "fish".
void usage_print_completion(FILE *out, const char *shell);
