// The frames that bpftrace and bcc print, one on each line from the innermost. Neither says which are the kernel's.
#pragma once

#include "loaders/formats/common/frames.h"

// Zeroed but for the frames, it is ready.
typedef struct {
    Frames frames;
    StrPool texts;
    IdVec locations; // Two for each of `texts`: in user mode and in the kernel. NO_ID until needed.
    IdVec pending;   // The current stack's texts, innermost first.
} EbpfStack;

// True for a kernel address, and for the functions through which the kernel is entered or starts its threads.
bool ebpf_frame_shows_kernel(Str text);

void ebpf_stack_add(EbpfStack *stack, Str text);

// The pending frames under `root`, which may be NO_ID. The innermost `kernel_frames` of them are the kernel's.
StackId ebpf_stack_take(EbpfStack *stack, StackId root, size_t kernel_frames);

void ebpf_stack_free(EbpfStack *stack);
