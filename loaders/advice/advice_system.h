// Advice on code that has no file of its own: the kernel's, the vdso's, a guest's, and what a runtime generates.
#pragma once

#include "loaders/advice/advice_case.h"

// These three take any cause in a module of their kind.
void advise_kernel(Case *subject);
void advise_vdso(Case *subject);
void advise_jit(Case *subject);

void advise_guest(Case *subject);
void advise_no_mapping(Case *subject);
