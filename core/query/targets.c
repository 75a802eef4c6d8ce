#include "core/query/targets.h"

#include "core/model/name_parts.h"
#include "core/query/search.h"

static bool starts_with_any(Str text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_starts_nocase(text, prefixes[i]))
            return true;
    return false;
}

static bool is_runtime(Str name, Str module) {
    static const char *const modules[] = {"libc.so",    "libc-2.",   "ld-linux", "ld-2.",     "ld-musl",
                                          "libpthread", "libm.so",   "libgcc_s", "libstdc++", "libc++",
                                          "libstd-",    "[vdso]",    "ntdll",    "kernel32",  "kernelbase",
                                          "ucrtbase",   "vcruntime", "msvcrt",   "msvcp"};
    static const char *const names[] = {"__libc_", "__rust_", "__rdl_", "__scrt_", "runtime.", "mainCRTStartup"};
    static const char *const namespaces[] = {"std", "core", "alloc", "hashbrown", "__gnu_cxx", "__cxxabiv1", "__rustc"};
    // Only Rust's own libraries can give methods to these types.
    static const char *const primitives[] = {
        "<[",      "<*",      "<str>::", "<char>::", "<bool>::", "<f32>::",   "<f64>::",
        "<u8>::",  "<u16>::", "<u32>::", "<u64>::",  "<u128>::", "<usize>::", "<i8>::",
        "<i16>::", "<i32>::", "<i64>::", "<i128>::", "<isize>::"};
    if (starts_with_any(name, primitives, COUNT_OF(primitives)) && str_contains(name, ">::") &&
        !str_contains(name, " as "))
        return true;
    Str namespace = name_namespace(name);
    for (size_t i = 0; i < COUNT_OF(namespaces); i++)
        if (str_is(namespace, namespaces[i]))
            return true;
    return starts_with_any(module, modules, COUNT_OF(modules)) || starts_with_any(name, names, COUNT_OF(names)) ||
           str_is(name, "_start");
}

static bool is_target(const Symbols *symbols, FunctionId id, const Transform *transform, const bool *matched) {
    const Function *function = symbols_function(symbols, id);
    Str name = strpool_str(&symbols->strings, function->name),
        module = strpool_str(&symbols->strings, function->module);
    switch (transform->kind) {
    case TRANSFORM_FOCUS:
    case TRANSFORM_MERGE:
    case TRANSFORM_DROP:
        return str_is(name, transform->name) && str_is(module, transform->module);
    case TRANSFORM_COLLAPSE_MODULE:
    case TRANSFORM_KEEP_MODULE:
        return function_is_code(function) && str_is(module, transform->module);
    case TRANSFORM_COLLAPSE_RECURSION:
        return function_is_code(function);
    case TRANSFORM_HIDE_KERNEL:
        return function_is_code(function) && (function->flags & FRAME_KERNEL);
    case TRANSFORM_HIDE_RUNTIME:
        return function_is_code(function) && is_runtime(name, module);
    case TRANSFORM_KEEP_MATCHING:
    case TRANSFORM_HIDE_MATCHING:
        return (function_is_code(function) || function->kind == FUNCTION_LABEL) && matched && matched[id];
    }
    return false;
}

bool *targets_find(const Symbols *symbols, const Transform *transform, Error *error) {
    bool *matched = NULL;
    if (transform->kind == TRANSFORM_KEEP_MATCHING || transform->kind == TRANSFORM_HIDE_MATCHING) {
        matched = search_functions(symbols, transform->name, NULL, error);
        if (!matched)
            return NULL;
    }
    bool *targets = memory_zeroed(symbols->functions.count, sizeof *targets);
    for (FunctionId id = FUNCTION_ROOT + 1; id < symbols->functions.count; id++)
        targets[id] = is_target(symbols, id, transform, matched);
    free(matched);
    return targets;
}
