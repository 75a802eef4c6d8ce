// Advice on stacks that do not reach their thread's root. The case's module is the one in which they break.
#pragma once

#include "loaders/advice/advice_case.h"

// Takes any cause of CAUSE_CLASS_STACK.
void advise_stack(Case *subject);
