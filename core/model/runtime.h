// What we know of each program that runs code in another language, by interpreting or compiling it as it goes.
#pragma once

#include "core/base/match.h"

typedef enum {
    RUNTIME_NODE,
    RUNTIME_JAVA,
    RUNTIME_DOTNET,
    RUNTIME_PYTHON,
    RUNTIME_RUBY,
    RUNTIME_PHP,
    RUNTIME_PERL,
    RUNTIME_LUA,
    RUNTIME_ERLANG,
    RUNTIME_WASMTIME,
    RUNTIME_DENO,
    RUNTIME_BUN,
    RUNTIME_V8,
    RUNTIME_PYPY,
    RUNTIME_MONO,
    RUNTIME_JULIA,
    RUNTIME_COUNT
} RuntimeId;

// How `record` asks a runtime for names, through the environment.
typedef struct {
    const char *variable, *value;
    const char *own_choice; // Where this is in the command or the variable, the user has set it up.
    bool is_list;           // The variable holds options, to which ours are added.
    const char *restart;    // How to start it so that its code has names.
} RuntimeSetting;

// Only the first three members must be set.
typedef struct {
    const char *name, *language;
    Words modules;       // Its programs and libraries, without version and extension.
    Words launchers;     // Other programs that start it.
    Words extensions;    // Of its source files.
    bool comes_prebuilt; // People run their code on it, and do not build it.

    Words loops;                 // The functions in which it interprets a program.
    const char *function_prefix; // Of the names that it gives that program's functions.
    const char *profiler;        // A command that sees those functions, and writes a format that perfwalk reads.

    const char *perf_map, *jitdump; // Commands that make it write these.
    const char *frame_pointers;     // A command that makes it keep them, unless it always does.
    unsigned first_with_names;      // As runtime_version gives it.
    RuntimeSetting setting;
} Runtime;

extern const Runtime RUNTIMES[RUNTIME_COUNT];

// Each returns NULL if there is none. A module's or a process's name is without its folder, as in "libpython3.12.so".
const Runtime *runtime_of_module(Str name);
const Runtime *runtime_of_launcher(Str name);
const Runtime *runtime_of_source(Str path);
const Runtime *runtime_of_loop(Str function);

// 312 for "python3.12", or 0 if the name does not give both numbers.
unsigned runtime_version(Str name);

// Whether this version is known to be one that cannot name its functions.
bool runtime_is_too_old(const Runtime *runtime, unsigned version);
