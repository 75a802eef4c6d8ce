// Turns a sample's addresses into a stack of the recording, and judges whether it reaches the start of its thread.
#pragma once

#include "loaders/formats/etw/dotnet.h"
#include "loaders/formats/etw/samples.h"

typedef struct StackMaker StackMaker;

// The images and methods are indexed and the samples joined.
StackMaker *stack_maker_new(ImageMap *images, DotnetMethods *methods, const Samples *samples, Builder *builder);

// Samples must come in order of time. `kernel_only` is for a thread that has no stack in user mode.
StackId stack_maker_add(StackMaker *maker, const EtlSample *sample, uint32_t pid, bool kernel_only);

void stack_maker_free(StackMaker *maker);
