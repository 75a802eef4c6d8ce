// Why the kernel refuses to record, and the cure. One errno has many causes, so each is tested for.
#pragma once

#include "core/base/error.h"

#include <sys/types.h>

// All return false. `failure` is the errno of the call that was refused.
bool obstacle_to_events(int failure, bool whole_machine, Error *error);
bool obstacle_to_rings(int failure, Error *error);
bool obstacle_to_process(int failure, pid_t pid, Error *error);

// Fails, and explains, if any recorder would be refused these processes or the whole machine.
bool obstacle_check(const pid_t *pids, size_t count, bool whole_machine, Error *error);

// "sudo ", or nothing for root.
const char *obstacle_sudo(void);
