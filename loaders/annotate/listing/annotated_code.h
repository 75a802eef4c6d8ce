// One function's cost by source line and by instruction. An Annotation needs no files once it is made, and never
// changes. Its texts are whole, not yet inert, and empty where there is nothing to say.
#pragma once

#include "core/query/analysis.h"
#include "loaders/annotate/listing/source.h"
#include "loaders/annotate/machine/instruction.h"
#include "loaders/annotate/types/memory_cost.h"
#include "loaders/annotate/types/untyped.h"

// What to annotate: a function or, if that is NO_ID, the code at an address, which then has no samples.
typedef struct {
    FunctionId function;
    IdVec nodes; // The call paths that count; none for all.
    ModuleId module;
    uint64_t address;
    size_t series; // In a diff, the side whose costs and source are shown.
} Subject;

// The weight of the samples taken at a place, in inlined code too, and of those taken in the calls that it makes.
typedef struct {
    double self, calls;
} Heat;

static inline double heat_total(Heat heat) {
    return heat.self + heat.calls;
}

typedef struct {
    uint32_t file, number; // The number is 0 for code that has no line.
    bool is_own;           // Of the function itself. Other lines are those of code that was inlined into it.
    Heat heat;             // With what was inlined at the line, so the own lines add up to the function.
    double innermost;      // The self weight of which this is the innermost line.
    MemoryCost memory;
} CodeLine;

// A part of an own line's cost: one function that it calls, or that was inlined there.
typedef struct {
    uint32_t line;
    FunctionId function;
    bool inlined;
    Heat heat;
} CodeCall;

// One level of inlining, with the line that it is at.
typedef struct {
    const char *name;
    uint32_t line;
} Inlining;

// What an instruction reads or writes.
typedef struct {
    Untyped reason;
    const char *type, *field, *variable;
    uint64_t offset;
    bool writes;
    double weight; // Of the samples that are about this instruction, which may have landed on the next.
} CodeData;

typedef struct {
    uint64_t address, target; // The target is 0 unless it calls or jumps to a known place in its module.
    Flow flow;
    const char *text;
    const char *reference; // The name of the function or object that it refers to.
    uint32_t body;
    bool after_gap;    // Instructions of the function that this one was inlined into lie before it.
    uint32_t jumps_to; // An instruction of this annotation, or NO_ID.
    FunctionId callee; // The costliest that samples show or else the named one; or NO_ID.
    double callee_weight;
    uint32_t line;           // The own one.
    const Inlining *inlined; // From the outermost call in that line inwards.
    uint32_t inlined_count;
    Heat heat;
    MemoryCost memory;
    CodeData data;
    uint32_t about;   // The instruction of this annotation that its own samples are credited to, or NO_ID,
    Untyped credited; // and that one's reason, or why there is none.
} CodeInstruction;

// A copy of the function's code: its own, one of several instantiations, or one that was inlined into `name`.
typedef struct {
    const char *name;
    ModuleId module;
    uint64_t entry;
    bool inlined;
    double weight;
    uint32_t first, count; // Its instructions.
} CodeBody;

typedef struct {
    Analysis *analysis;
    size_t series;
    FunctionId function; // Or NO_ID.
    const char *name, *module;
    Heat heat;
    bool estimated; // Some data weights were moved to an earlier instruction.
    VEC(const char *) notes;

    VEC(SourceFile) files;
    VEC(CodeLine) lines;
    VEC(CodeCall) calls;  // By line, then costliest first.
    VEC(CodeBody) bodies; // Costliest first.
    VEC(CodeInstruction) instructions;
    Arena arena;
} Annotation;
