// Recognises the few runs of machine code that tell something about a stack where call frame information does not.
// Addresses are the file's own.
#pragma once

#include "loaders/binaries/binary.h"
#include "loaders/binaries/unwind/machine.h"

// Whether a call ends at the address, as one must before a return address.
bool instructions_follow_call(const Machine *machine, Binary *binary, uint64_t address);

// The target of a direct x86 call that ends at the address, or 0.
uint64_t instructions_call_target(Binary *binary, uint64_t address);

// The bytes that the first `sub` of an x86 function takes from the stack pointer, if it comes before `until`; or 0.
uint32_t instructions_locals_size(Binary *binary, uint64_t function, uint64_t until);

// Whether the code makes the system call that returns from a signal handler.
bool instructions_return_from_signal(const Machine *machine, Binary *binary, uint64_t address);

// Whether this is the code that makecontext has a coroutine return to.
bool instructions_end_context(const Machine *machine, Binary *binary, uint64_t address);

// Whether a function makes the system call that ends its thread. In a C library, only the functions that start a
// thread or call main do so and have a callee.
bool instructions_exit_thread(const Machine *machine, Binary *binary, AddressRange function);

// Whether the thread cannot go on once a call has returned to the address: the code traps, makes the system call that
// exits, or passes the result to a function that does.
bool instructions_end_on_return(const Machine *machine, Binary *binary, uint64_t address);

// Whether the instruction shows that its function has no frame, as in a PLT stub, a prologue or a return. `pushed` is
// then how many bytes it has put on the stack.
bool instructions_are_frameless(const Machine *machine, Binary *binary, uint64_t address, int32_t *pushed);
