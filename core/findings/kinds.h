// The kinds of finding. Each is a file that adds what it finds to the survey, and a row of the table in findings.c.
#pragma once

#include "core/findings/finding.h"

void find_changes(Survey *survey);
void find_waits(Survey *survey);
void find_calls(Survey *survey);
void find_lines(Survey *survey);
void find_commands(Survey *survey);
void find_blind_spots(Survey *survey);
void find_idleness(Survey *survey);
