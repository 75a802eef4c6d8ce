// Turns the maps of a recording into modules: what kind of code each holds, and which build of which file.
#pragma once

#include "loaders/binaries/unwind/spaces.h"
#include "loaders/formats/common/format.h"
#include "loaders/formats/perf/changes.h"

// A zeroed table is ready.
typedef struct {
    StrPool paths;
    VEC(struct ListedFile) files; // For each of `paths`.
    BuildId kernel;
    size_t surveys;
} Modules;

// Take the body of one BUILD_ID record, and the feature section that is a run of such records.
void modules_add_build_id(Modules *modules, uint16_t misc, Cursor body);
void modules_add_build_ids(Modules *modules, Cursor section);

// To be called with the first `count` sorted changes, before any of them is made a mapping. Returns false if they show
// that an earlier mapping was given the build id of a later file of the same path.
bool modules_survey(Modules *modules, const Changes *changes, size_t count);

// Whether a mapping of this name is of no file, so that code in it was generated.
bool modules_is_anonymous(Str path);

// The process's address space with a mapping of code added. Anonymous memory holds generated code, unless it shows that
// it has taken the place of an ELF file's, as when a program moves its text to huge pages.
SpaceId modules_map_user_code(const Modules *modules, const Load *load, Spaces *spaces, SpaceId space,
                              const TaskChange *change, Str path);

// Gives a module of kind MODULE_KERNEL for the kernel itself, and MODULE_KERNEL_MODULE for any other map.
Mapping modules_kernel_mapping(const Modules *modules, Builder *builder, const TaskChange *change, Str path);

// The kernel of a recording that does not say where it lay.
ModuleId modules_hidden_kernel(const Modules *modules, Builder *builder);

// The code that a process generated.
ModuleId modules_jit(Builder *builder, uint32_t pid);

void modules_free(Modules *modules);
