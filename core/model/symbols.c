#include "core/model/symbols.h"

#include "core/model/name_parts.h"

#include <inttypes.h>

// The flags that are true of a function wherever it is called.
enum {
    FUNCTION_FLAGS = FRAME_KERNEL | FRAME_JIT | FRAME_PARALLEL | FRAME_HIDDEN | FRAME_LABEL
};

static uint64_t function_hash(const Function *function) {
    return hash_mix(hash_pair(function->key, function->module), hash_pair(function->kind, function->cause));
}

static FunctionId find_function(const Symbols *symbols, const Function *wanted) {
    HashProbe probe = hashindex_probe(&symbols->function_index, function_hash(wanted));
    for (FunctionId id; hashindex_next(&symbols->function_index, &probe, &id);) {
        const Function *function = symbols_function(symbols, id);
        if (function->key == wanted->key && function->module == wanted->module && function->kind == wanted->kind &&
            function->cause == wanted->cause)
            return id;
    }
    return NO_ID;
}

FunctionId symbols_find(const Symbols *symbols, FunctionKind kind, Str name, Str module, Cause cause) {
    StrBuf key = {0};
    Function wanted = {.kind = kind, .module = strpool_find(&symbols->strings, module), .cause = (uint8_t)cause};
    wanted.key = strpool_find(&symbols->strings, name_add_without_tier(&key, name) ? strbuf_str(&key) : name);
    strbuf_free(&key);
    return find_function(symbols, &wanted);
}

static FunctionId intern_function(Symbols *symbols, const Function *function) {
    FunctionId id = find_function(symbols, function);
    if (id == NO_ID) {
        id = (FunctionId)symbols->functions.count;
        hashindex_add(&symbols->function_index, function_hash(function), id);
        vec_push(&symbols->functions, *function);
    }
    return id;
}

static Function heading(Symbols *symbols, FunctionKind kind, Str name) {
    StrId text = strpool_add(&symbols->strings, name);
    return (Function){.kind = kind, .name = text, .key = text, .diagnosis = NO_ID, .example = NO_ID};
}

static FunctionId intern_heading(Symbols *symbols, FunctionKind kind, Str name) {
    Function function = heading(symbols, kind, name);
    return intern_function(symbols, &function);
}

static StrId copy_text(Symbols *symbols, const Recording *recording, StrId text) {
    return strpool_add(&symbols->strings, strpool_str(&recording->strings, text));
}

static DiagnosisId intern_diagnosis(Symbols *symbols, Cause cause, ModuleId module) {
    if (cause == CAUSE_NONE)
        return NO_ID;
    DiagnosisId fresh = (DiagnosisId)symbols->diagnoses.count;
    DiagnosisId id = idmap_intern(&symbols->diagnosis_index, hash_pair(cause, module), fresh);
    if (id == fresh)
        vec_push(&symbols->diagnoses, (Diagnosis){.cause = cause, .module = module});
    return id;
}

Symbols *symbols_new(const Recording *recording) {
    Symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->runs = memory_zeroed(recording->locations.count, sizeof *symbols->runs);
    symbols->threads = memory_zeroed(recording->threads.count, sizeof *symbols->threads);
    // The root stays out of the index, or a crate of the same name would be taken for it.
    Function root = heading(symbols, FUNCTION_LABEL, STR("all"));
    vec_push(&symbols->functions, root);
    FunctionId hidden = intern_heading(symbols, FUNCTION_CODE, STR("[all frames hidden]"));
    symbols->functions.items[hidden].flags = FRAME_HIDDEN;
    return symbols;
}

Symbols *symbols_extend(const Symbols *earlier, size_t known_locations, const Recording *recording) {
    Symbols *symbols = vec_copy_items(earlier, 1, sizeof *symbols);
    symbols->binaries = NULL;
    symbols->strings = strpool_copy(&earlier->strings);
    vec_unshare(&symbols->functions);
    vec_unshare(&symbols->frames);
    vec_unshare(&symbols->diagnoses);
    vec_unshare(&symbols->commands);
    symbols->function_index = hashindex_copy(&earlier->function_index, NO_ID);
    symbols->diagnosis_index = idmap_copy(&earlier->diagnosis_index, NO_ID);
    symbols->runs = memory_zeroed(recording->locations.count, sizeof *symbols->runs);
    memcpy(symbols->runs, earlier->runs, known_locations * sizeof *symbols->runs);
    symbols->threads = memory_zeroed(recording->threads.count, sizeof *symbols->threads);
    return symbols;
}

static uint16_t location_flags(const Recording *recording, const Location *location) {
    unsigned flags = location->flags & FRAME_SHOWN_FLAGS;
    if (location->module != NO_ID) {
        const Module *module = &recording->modules.items[location->module];
        if (module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE || (module->flags & MODULE_IN_KERNEL))
            flags |= FRAME_KERNEL;
        if (module->kind == MODULE_JIT)
            flags |= FRAME_JIT;
    }
    return (uint16_t)flags;
}

static FunctionKind kind_for(Cause cause, unsigned flags) {
    if (cause_class(cause) == CAUSE_CLASS_STACK)
        return FUNCTION_BROKEN;
    if (cause_class(cause) == CAUSE_CLASS_UNNAMED)
        return FUNCTION_UNRESOLVED;
    return flags & FRAME_LABEL ? FUNCTION_LABEL : FUNCTION_CODE;
}

// What the frames at one location have in common.
static Function function_template(Symbols *symbols, const Recording *recording, LocationId id, Cause cause) {
    const Location *location = &recording->locations.items[id];
    uint16_t flags = location_flags(recording, location);
    Function function = {.kind = kind_for(cause, flags), .flags = flags & FUNCTION_FLAGS, .example = id};
    // On a heading the flag says that its name is a guess. On code it is only about its place in one stack.
    if (flags & FRAME_LABEL)
        function.flags |= flags & FRAME_INFERRED;
    if (location->module != NO_ID)
        function.module = copy_text(symbols, recording, recording->modules.items[location->module].name);
    function.remark = copy_text(symbols, recording, location->remark);
    function.cause = (uint8_t)cause;
    function.wait = location->wait;
    function.diagnosis = intern_diagnosis(symbols, cause, location->module);
    return function;
}

// A function that was seen in several tiers is named without one.
static FunctionId intern_named(Symbols *symbols, Function wanted, Str name) {
    StrBuf key = {0};
    wanted.key = wanted.name = strpool_add(&symbols->strings, name);
    if (name_add_without_tier(&key, name))
        wanted.key = strpool_add(&symbols->strings, strbuf_str(&key));
    strbuf_free(&key);
    size_t known = symbols->functions.count;
    FunctionId id = intern_function(symbols, &wanted);
    Function *function = &symbols->functions.items[id];
    if (function->name != wanted.name)
        function->name = function->key;
    if (id == known) {
        ParsedName parsed = name_parse_script(name);
        function->file = strpool_add(&symbols->strings, parsed.file);
        function->line = parsed.line;
    }
    return id;
}

static void add_definition(Symbols *symbols, Function *function, FunctionSource definition) {
    if (function->has_definition) {
        function->traits &= definition.traits;
        return;
    }
    StrId file = strpool_add(&symbols->strings, definition.file);
    if (file != function->file)
        function->line = 0;
    function->file = file;
    function->traits = definition.traits;
    function->has_definition = true;
}

static void add_frame(Symbols *symbols, const Function *wanted, const NamedFrame *named, unsigned flags) {
    Frame frame = {intern_named(symbols, *wanted, named->name), strpool_add(&symbols->strings, named->file),
                   named->line, (uint16_t)flags};
    Function *function = &symbols->functions.items[frame.function];
    if (named->definition.file.len)
        add_definition(symbols, function, named->definition);
    if (!function->file)
        function->file = frame.file;
    if (frame.line && frame.file == function->file && (!function->line || frame.line < function->line))
        function->line = frame.line;
    vec_push(&symbols->frames, frame);
}

static void add_stand_in_name(const Recording *recording, const Location *location, Cause cause, StrBuf *out) {
    const char *module =
        location->module == NO_ID ? "" : recording_text(recording, recording->modules.items[location->module].name);
    if (cause == CAUSE_NO_CALL_GRAPH)
        strbuf_add_text(out, "[no callers recorded]");
    else if (cause == CAUSE_NO_WAIT_STACK)
        strbuf_add_text(out, "[no stack recorded]");
    else if (cause_class(cause) == CAUSE_CLASS_STACK)
        strbuf_printf(out, "[stack broken%s%s]", *module ? " in " : "", module);
    else if (location->name)
        strbuf_add_text(out, recording_text(recording, location->name));
    else if (location->flags & LOCATION_HAS_ADDRESS)
        strbuf_printf(out, "0x%" PRIx64, location->address + (location->flags & LOCATION_RETURN ? 1 : 0));
    else
        strbuf_add_text(out, "[unknown]");
}

// Without a PDB or unwind data nothing says where a function starts, so each address would be a row of its own.
static void group_by_module(Symbols *symbols, const Function *wanted, FunctionId id) {
    char *name = memory_printf("[%s]", symbols_text(symbols, wanted->module));
    FunctionId group = intern_named(symbols, *wanted, str_from(name));
    symbols->functions.items[id].group = group;
    free(name);
}

static bool is_bare_windows_address(const Recording *recording, const Location *location, Cause cause) {
    return cause_class(cause) == CAUSE_CLASS_UNNAMED && (location->flags & LOCATION_HAS_ADDRESS) &&
           location->module != NO_ID && recording->modules.items[location->module].kind == MODULE_PE;
}

void symbols_set(Symbols *symbols, const Recording *recording, LocationId id, const NamedFrame *frames, size_t count,
                 Cause cause) {
    const Location *location = &recording->locations.items[id];
    bool explains_gap = cause_class(cause) == CAUSE_CLASS_UNNAMED || cause_class(cause) == CAUSE_CLASS_STACK;
    bool is_unmapped = location->module == NO_ID && (location->flags & LOCATION_HAS_ADDRESS);
    if (count == 0 && !explains_gap)
        cause = is_unmapped ? CAUSE_NO_MAPPING : CAUSE_UNNAMED_IN_INPUT;
    Function function = function_template(symbols, recording, id, cause);
    unsigned flags = location_flags(recording, location);
    symbols->runs[id] = (FrameRun){(uint32_t)symbols->frames.count, (uint32_t)MAX(count, 1)};
    for (size_t i = 0; i < count; i++)
        add_frame(symbols, &function, &frames[i], i ? flags | FRAME_INLINED : flags);
    if (count == 0) {
        StrBuf name = {0};
        add_stand_in_name(recording, location, cause, &name);
        add_frame(symbols, &function, &(NamedFrame){.name = strbuf_str(&name)}, flags);
        strbuf_free(&name);
        if (is_bare_windows_address(recording, location, cause))
            group_by_module(symbols, &function, vec_last(&symbols->frames).function);
    }
}

// All kinds get a row, because the names on a stack can change the kind that the loader gave it.
static void add_wait_rows(Symbols *symbols) {
    for (WaitKind kind = WAIT_RUNNING; kind < WAIT_KIND_COUNT; kind++) {
        symbols->wait_rows[kind] = intern_heading(symbols, FUNCTION_CODE, str_from(wait_row_name(kind)));
        symbols->functions.items[symbols->wait_rows[kind]].wait = (uint8_t)kind;
    }
}

static void set_as_recorded(Symbols *symbols, const Recording *recording, LocationId id) {
    const Location *location = &recording->locations.items[id];
    NamedFrame frame = {strpool_str(&recording->strings, location->name),
                        strpool_str(&recording->strings, location->file),
                        location->line,
                        {strpool_str(&recording->strings, location->defined_in), .traits = location->traits}};
    symbols_set(symbols, recording, id, &frame, location->name ? 1 : 0, location->cause);
    if (location->wait && !symbols->wait_rows[WAIT_RUNNING])
        add_wait_rows(symbols);
}

static void add_process_name(const Recording *recording, const Thread *thread, StrBuf *out) {
    if (thread->process)
        strbuf_add_text(out, recording_text(recording, thread->process));
    else if (thread->pid != NO_ID)
        strbuf_printf(out, "process %" PRIu32, thread->pid);
}

static void add_thread_name(const Recording *recording, const Thread *thread, StrBuf *out) {
    const char *name = recording_text(recording, thread->name ? thread->name : thread->process);
    strbuf_add_text(out, *name ? name : "thread");
    if (thread->tid != NO_ID)
        strbuf_printf(out, *name ? " (%" PRIu32 ")" : " %" PRIu32, thread->tid);
}

// A thread of no known process stands for its process too.
static ThreadFunctions name_thread(Symbols *symbols, const Recording *recording, const Thread *thread) {
    StrBuf name = {0};
    add_thread_name(recording, thread, &name);
    ThreadFunctions functions = {.thread = intern_heading(symbols, FUNCTION_THREAD, strbuf_str(&name))};
    strbuf_truncate(&name, 0);
    add_process_name(recording, thread, &name);
    functions.process = name.len ? intern_heading(symbols, FUNCTION_PROCESS, strbuf_str(&name)) : functions.thread;
    strbuf_free(&name);
    functions.group = functions.thread;
    return functions;
}

static Str thread_name(const Recording *recording, ThreadId id) {
    const Thread *thread = &recording->threads.items[id];
    return strpool_str(&recording->strings, thread->name ? thread->name : thread->process);
}

static void group_threads(Symbols *symbols, const Recording *recording) {
    IdMap firsts = {0}; // For each group's name, its first thread.
    StrBuf name = {0};
    for (ThreadId id = 0; id < recording->threads.count; id++) {
        Str whole = thread_name(recording, id), stem = name_thread_stem(whole);
        strbuf_truncate(&name, 0);
        if (!stem.len)
            strbuf_add_text(&name, "thread *");
        else
            strbuf_printf(&name, "%.*s%s", STR_ARG(stem), stem.len == whole.len ? " (*)" : "*");
        ThreadId first = idmap_intern(&firsts, strpool_add(&symbols->strings, strbuf_str(&name)), id);
        if (symbols->threads[first].thread != symbols->threads[id].thread)
            symbols->threads[first].group = symbols->threads[id].group =
                intern_heading(symbols, FUNCTION_THREAD, strbuf_str(&name));
    }
    strbuf_free(&name);
    idmap_free(&firsts);
}

static void adopt_diagnosis(Symbols *symbols, const Recording *recording, const Diagnosis *given) {
    DiagnosisId id = idmap_get(&symbols->diagnosis_index, hash_pair(given->cause, given->module));
    if (id == NO_ID)
        return;
    Diagnosis *diagnosis = &symbols->diagnoses.items[id];
    *diagnosis = *given;
    diagnosis->reason = copy_text(symbols, recording, given->reason);
    diagnosis->fix = copy_text(symbols, recording, given->fix);
    diagnosis->evidence = copy_text(symbols, recording, given->evidence);
}

void symbols_complete(Symbols *symbols, const Recording *recording) {
    for (LocationId id = 0; id < recording->locations.count; id++)
        if (symbols->runs[id].count == 0)
            set_as_recorded(symbols, recording, id);
    for (ThreadId id = 0; id < recording->threads.count; id++)
        symbols->threads[id] = name_thread(symbols, recording, &recording->threads.items[id]);
    group_threads(symbols, recording);
    for (size_t i = 0; i < recording->diagnoses.count; i++)
        adopt_diagnosis(symbols, recording, &recording->diagnoses.items[i]);
}

void symbols_add_notice(Symbols *symbols, const Recording *recording, FunctionId id, Cause cause) {
    Function *function = &symbols->functions.items[id];
    if (function->diagnosis != NO_ID || function->example == NO_ID)
        return;
    size_t known = symbols->diagnoses.count;
    function->diagnosis = intern_diagnosis(symbols, cause, recording->locations.items[function->example].module);
    for (size_t i = 0; function->diagnosis == known && i < recording->diagnoses.count; i++)
        if (recording->diagnoses.items[i].cause == cause)
            adopt_diagnosis(symbols, recording, &recording->diagnoses.items[i]);
}

void symbols_free(Symbols *symbols) {
    if (!symbols)
        return;
    if (symbols->binaries)
        symbols->release_binaries(symbols->binaries);
    vec_free(&symbols->commands);
    strpool_free(&symbols->strings);
    vec_free(&symbols->functions);
    vec_free(&symbols->frames);
    vec_free(&symbols->diagnoses);
    free(symbols->runs);
    free(symbols->threads);
    hashindex_free(&symbols->function_index);
    idmap_free(&symbols->diagnosis_index);
    free(symbols);
}
