// The waits that hold nothing up: a pool's threads waiting for work, a thread that joins others, one that never ran.
// They are most of the wall-clock time of most programs. docs/waits.md gives the rules.
#pragma once

#include "core/model/profile.h"

// For each row of an event that has waits, whether it is such a wait; to be released with free(). NULL if none
// is, or if all rows are.
bool *idle_waits_find(const Profile *profile, const Event *event);

bool idle_waits_are_all(const Profile *profile, const Event *event);
