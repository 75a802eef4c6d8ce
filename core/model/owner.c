#include "core/model/owner.h"

#include "core/model/library_names.h"
#include "core/model/name_parts.h"
#include "core/model/runtime.h"

// What the functions of one module have shown.
typedef struct {
    bool is_go, is_ocaml, is_interpreter, is_packaged;
    bool has_main, has_runtime_main;
    bool has_user_lines, has_bare_main;
    bool has_local_source; // A file that is no library's lies in the same tree of folders as the module.
    bool is_user_space;    // The input says so.
    Str path;
    uint8_t owner;
    Str go_root; // The folder of Go's own packages. Empty if it is not known, or was trimmed from the paths.
} ModuleClues;

typedef struct {
    uint8_t owner; // OWNER_HEADING until it is worked out.
    bool has_user_function;
} FileClues;

typedef struct {
    const Recording *recording;
    const Symbols *symbols;
    uint8_t *owners;
    IdMap module_rows; // By the module's name.
    VEC(ModuleClues) modules;
    uint32_t *module_of;  // For each function.
    FileClues *files;     // For each string.
    StrId *source_of;     // For each function, the file that tells whose it is.
    VEC(Str) inner_roots; // The programs that were themselves built in a folder with a name such as third_party.
    bool has_script;      // Some frames are of a language that an interpreter runs.
    bool has_stated_user;
} Classifier;

static Str text_of(const Classifier *classifier, StrId id) {
    return strpool_str(&classifier->symbols->strings, id);
}

static const Location *example_of(const Classifier *classifier, const Function *function) {
    static const Location none = {.module = NO_ID};
    return function->example == NO_ID ? &none : &classifier->recording->locations.items[function->example];
}

static ModuleClues *module_of(const Classifier *classifier, FunctionId id) {
    return &classifier->modules.items[classifier->module_of[id]];
}

// libnode.so holds the code of node, as libpython3.12.so does that of python3.12.
static bool is_named_after_a_process(const Recording *recording, Str module) {
    if (!str_eat(&module, "lib"))
        return false;
    module = str_slice(module, 0, str_find(module, ".so"));
    for (size_t i = 0; module.len > 1 && i < recording->threads.count; i++)
        if (str_equal(module, strpool_str(&recording->strings, recording->threads.items[i].process)))
            return true;
    return false;
}

static ModuleClues judge_module(const Classifier *classifier, const Function *function) {
    const Recording *recording = classifier->recording;
    ModuleId id = example_of(classifier, function)->module;
    Str name = text_of(classifier, function->module);
    StrId path = id == NO_ID ? 0 : recording->modules.items[id].path;
    CodeOwner owner = library_by_module(path ? strpool_str(&recording->strings, path) : name);
    if (owner == OWNER_SYSTEM_MODULE && is_named_after_a_process(recording, name))
        owner = OWNER_PROGRAM_LIBRARY;
    Str whole = strpool_str(&recording->strings, path);
    return (ModuleClues){.owner = (uint8_t)owner,
                         .is_interpreter = library_is_interpreter(name),
                         .is_packaged = library_is_packaged(whole),
                         .is_user_space = id != NO_ID && recording->modules.items[id].kind == MODULE_ELF,
                         .path = whole};
}

static bool is_script(const Classifier *classifier, const Function *function) {
    return function->kind == FUNCTION_CODE &&
           ((function->flags & FRAME_JIT) || runtime_of_source(text_of(classifier, function->file)) ||
            name_parse_script(text_of(classifier, function->name)).syntax != NAME_PLAIN);
}

static void survey_function(Classifier *classifier, FunctionId id) {
    const Function *function = symbols_function(classifier->symbols, id);
    uint32_t row = idmap_intern(&classifier->module_rows, function->module, (uint32_t)classifier->modules.count);
    if (row == classifier->modules.count)
        vec_push(&classifier->modules, judge_module(classifier, function));
    classifier->module_of[id] = row;
    classifier->source_of[id] = function->file;
    ModuleClues *module = module_of(classifier, id);
    Str name = text_of(classifier, function->name), file = text_of(classifier, function->file);
    module->has_main |= str_is(name, "main") || str_is(name, "main.main");
    module->has_runtime_main |= library_brings_main(name);
    module->is_ocaml |= str_starts(name, "caml_start") || str_starts(name, "camlStdlib");
    module->is_go |= str_starts(name, "runtime.") || str_is(name, "main.main") || str_ends(file, ".go");
    Str folder = str_slice(file, 0, file.len - str_basename(file).len);
    if (str_starts(name, "runtime.") && str_eat_suffix(&folder, "runtime/") && str_ends(folder, "/src/"))
        module->go_root = folder;
    classifier->has_script = classifier->has_script || is_script(classifier, function);
    classifier->has_stated_user |= (example_of(classifier, function)->flags & LOCATION_USER_CODE) != 0;
}

// A program may have the name of a kernel or of a part of the system. But those have no main.
static void survey_modules(Classifier *classifier) {
    for (size_t i = 0; i < classifier->modules.count; i++) {
        ModuleClues *module = &classifier->modules.items[i];
        bool is_shared = str_contains(str_basename(module->path), ".so");
        bool is_program = module->has_main && !is_shared;
        if (module->owner == OWNER_KERNEL && (module->is_user_space || is_program))
            module->owner = OWNER_REMAINS;
        if (module->owner == OWNER_SYSTEM_MODULE && is_program)
            module->owner = OWNER_REMAINS;
        if (module->owner == OWNER_REMAINS && !is_shared && library_is_among_dependencies(module->path))
            vec_push(&classifier->inner_roots, module->path);
    }
}

// The length of the folders with which both paths start, without the last slash.
static size_t shared_folders(Str a, Str b) {
    size_t shared = 0;
    for (size_t i = 0; i < MIN(a.len, b.len) && a.ptr[i] == b.ptr[i]; i++)
        if (a.ptr[i] == '/' || a.ptr[i] == '\\')
            shared = i;
    return shared;
}

// The folders that a file shares with the program are above the project, so their names say nothing.
static CodeOwner judge_file(const Classifier *classifier, Str path) {
    CodeOwner owner = library_by_source(path);
    for (size_t i = 0; owner == OWNER_DEPENDENCY_PATH && i < classifier->inner_roots.count; i++) {
        size_t root = shared_folders(path, classifier->inner_roots.items[i]);
        if (library_is_among_dependencies(str_slice(path, 0, root + 1)))
            owner = library_by_source(str_skip(path, root));
    }
    return owner;
}

static CodeOwner file_owner(const Classifier *classifier, StrId file) {
    if (classifier->files[file].owner == OWNER_HEADING)
        classifier->files[file].owner = (uint8_t)judge_file(classifier, text_of(classifier, file));
    return classifier->files[file].owner;
}

// A function also has lines of what was inlined into it. If they are both the user's and a library's, and it is not
// known where it is defined, its name chooses between them.
static void survey_sources(Classifier *classifier) {
    const Symbols *symbols = classifier->symbols;
    bool *is_settled = memory_zeroed(symbols->functions.count, sizeof *is_settled);
    for (size_t i = 0; i < symbols->frames.count; i++) {
        const Frame *frame = &symbols->frames.items[i];
        const Function *function = symbols_function(symbols, frame->function);
        if (!frame->file || function->has_definition || is_settled[frame->function] || (frame->flags & FRAME_JIT))
            continue;
        bool is_users_line = file_owner(classifier, frame->file) == OWNER_REMAINS;
        if (is_users_line == (file_owner(classifier, function->file) == OWNER_REMAINS))
            continue;
        Str name = text_of(classifier, function->name);
        bool is_users_name = library_by_name(name, module_of(classifier, frame->function)->is_go) == OWNER_REMAINS;
        if (is_users_line == is_users_name)
            classifier->source_of[frame->function] = frame->file;
        is_settled[frame->function] = true;
    }
    free(is_settled);
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        StrId file = classifier->source_of[id];
        ModuleClues *module = module_of(classifier, id);
        if (!module->has_local_source && str_starts(module->path, "/") && file_owner(classifier, file) == OWNER_REMAINS)
            module->has_local_source = shared_folders(text_of(classifier, file), module->path) > 0;
    }
}

// A distribution builds its static libraries with "." in place of the folder, where the user's own units have theirs.
static CodeOwner by_source(const Classifier *classifier, FunctionId id) {
    StrId file = classifier->source_of[id];
    Str path = text_of(classifier, file);
    const ModuleClues *module = module_of(classifier, id);
    CodeOwner owner = file ? file_owner(classifier, file) : OWNER_REMAINS;
    if (module->go_root.len && str_equal(module->go_root, str_slice(path, 0, module->go_root.len)))
        return OWNER_TOOLCHAIN_PATH;
    bool is_relative = str_starts(path, "./") && !module->is_go && !runtime_of_source(path);
    if (owner == OWNER_REMAINS && module->has_local_source && is_relative)
        return OWNER_BUILT_ELSEWHERE;
    return owner;
}

// OCaml's compiler names all that it makes after a module, as in camlList__sort. The rest is its runtime, which is C.
static bool is_ocaml_runtime(const Classifier *classifier, FunctionId id) {
    Str name = text_of(classifier, symbols_function(classifier->symbols, id)->name);
    return module_of(classifier, id)->is_ocaml && !classifier->source_of[id] && !str_starts(name, "caml");
}

static CodeOwner by_module(const Classifier *classifier, FunctionId id) {
    const Function *function = symbols_function(classifier->symbols, id);
    const ModuleClues *module = module_of(classifier, id);
    if (function->flags & FRAME_KERNEL)
        return OWNER_KERNEL;
    if (is_script(classifier, function))
        return OWNER_REMAINS;
    if (classifier->has_script && (module->is_interpreter || (function->flags & FRAME_JIT)))
        return OWNER_INTERPRETER;
    return module->owner;
}

static CodeOwner judge_function(const Classifier *classifier, FunctionId id) {
    const Function *function = symbols_function(classifier->symbols, id);
    const ModuleClues *module = module_of(classifier, id);
    Str name = text_of(classifier, function->name);
    unsigned stated = example_of(classifier, function)->flags;
    if (stated & (LOCATION_USER_CODE | LOCATION_LIBRARY_CODE))
        return stated & LOCATION_USER_CODE ? OWNER_STATED_USER : OWNER_STATED_LIBRARY;
    if (function->wait)
        return OWNER_WAIT;
    if (!function_is_code(function) || id == FUNCTION_ALL_HIDDEN)
        return OWNER_HEADING;
    if (classifier->has_stated_user)
        return OWNER_STATED_LIBRARY;
    if ((function->flags & FRAME_HIDDEN) || (function->kind == FUNCTION_UNRESOLVED && !function->module))
        return OWNER_UNKNOWN_CODE;
    if (module->has_runtime_main && str_is(name, "main"))
        return OWNER_START_UP;
    CodeOwner of_source = by_source(classifier, id), of_module = by_module(classifier, id);
    if (of_source != OWNER_REMAINS && of_module != OWNER_KERNEL)
        return of_source;
    if (owner_is_library(of_module))
        return of_module;
    if (function->traits & TRAIT_GENERATED)
        return OWNER_GENERATED;
    if (function->traits & TRAIT_IMPLICIT)
        return OWNER_IMPLICIT;
    CodeOwner of_name = library_by_name(name, module->is_go);
    // In Go and in scripts, the path of a library's file always shows it, and any name can be the user's.
    bool path_tells = function->file && (module->go_root.len || runtime_of_source(text_of(classifier, function->file)));
    if (of_name != OWNER_REMAINS && (!path_tells || of_name == OWNER_THUNK || str_starts(name, "php::")))
        return of_name;
    return is_ocaml_runtime(classifier, id) ? OWNER_INTERPRETER : of_module;
}

// A function with a library's name is the user's if its file holds other functions of theirs, as with a specialisation
// of std::hash. And if the user's functions have lines, code in their module that has none came from a library.
static void judge_by_neighbours(Classifier *classifier) {
    const Symbols *symbols = classifier->symbols;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        if (classifier->owners[id] != OWNER_REMAINS)
            continue;
        StrId source = classifier->source_of[id];
        Str name = text_of(classifier, symbols_function(symbols, id)->name);
        classifier->files[source].has_user_function = source != 0;
        if (source)
            module_of(classifier, id)->has_user_lines = true;
        else if (str_is(name, "main") || str_ends(name, "::main"))
            module_of(classifier, id)->has_bare_main = true;
    }
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        const ModuleClues *module = module_of(classifier, id);
        StrId source = classifier->source_of[id];
        uint8_t *owner = &classifier->owners[id];
        bool by_name = *owner == OWNER_STANDARD_NAME || *owner == OWNER_DEPENDENCY_NAME ||
                       (*owner == OWNER_START_UP && !module->has_runtime_main);
        bool lacks_lines = !source && function->module && function->cause != CAUSE_DEBUG_INFO_INCOMPLETE;
        bool user_code_has_lines = module->has_user_lines && !module->has_bare_main;
        if (by_name && classifier->files[source].has_user_function)
            *owner = OWNER_USER_FILE;
        else if (*owner == OWNER_REMAINS && lacks_lines && user_code_has_lines)
            *owner = OWNER_NO_LINES;
    }
}

// In an input that does not mark the kernel's frames, they are those that occur only below an entry to the kernel.
static void find_unmarked_kernel(Classifier *classifier) {
    const Symbols *symbols = classifier->symbols;
    const Recording *recording = classifier->recording;
    bool any = false;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        if (classifier->owners[id] == OWNER_REMAINS &&
            library_is_kernel_entry(text_of(classifier, symbols_function(symbols, id)->name))) {
            classifier->owners[id] = OWNER_KERNEL;
            any = true;
        }
    }
    if (!any)
        return;
    bool *inside = memory_alloc(recording->stacks.count, sizeof *inside);
    enum {
        SEEN_INSIDE = 1,
        SEEN_OUTSIDE = 2
    };
    uint8_t *seen = memory_zeroed(symbols->functions.count, 1);
    for (StackId id = 0; id < recording->stacks.count; id++) {
        Stack stack = recording->stacks.items[id];
        FrameRun run = symbols->runs[stack.location];
        inside[id] = (stack.parent != NO_ID && inside[stack.parent]) ||
                     classifier->owners[symbols->frames.items[run.first].function] == OWNER_KERNEL;
        for (uint32_t i = 0; i < run.count; i++)
            seen[symbols->frames.items[run.first + i].function] |= inside[id] ? SEEN_INSIDE : SEEN_OUTSIDE;
    }
    for (FunctionId id = 0; id < symbols->functions.count; id++)
        if (classifier->owners[id] != OWNER_HEADING && classifier->owners[id] != OWNER_WAIT && seen[id] == SEEN_INSIDE)
            classifier->owners[id] = OWNER_KERNEL;
    free(inside);
    free(seen);
}

// A script is the user's, whatever interpreter runs it.
static void find_packaged(Classifier *classifier) {
    for (FunctionId id = 0; id < classifier->symbols->functions.count; id++) {
        CodeOwner owner = classifier->owners[id];
        bool is_own = owner_is_user(owner) && owner != OWNER_STATED_USER;
        if (is_own && module_of(classifier, id)->is_packaged &&
            !is_script(classifier, symbols_function(classifier->symbols, id)))
            classifier->owners[id] = OWNER_PACKAGED;
    }
}

static void find_glue(Classifier *classifier) {
    for (FunctionId id = 0; id < classifier->symbols->functions.count; id++) {
        CodeOwner owner = classifier->owners[id], glue = OWNER_REMAINS;
        if (owner_is_library(owner) && owner != OWNER_KERNEL && owner != OWNER_STATED_LIBRARY)
            glue = library_glue(text_of(classifier, symbols_function(classifier->symbols, id)->name));
        if (glue != OWNER_REMAINS)
            classifier->owners[id] = (uint8_t)glue;
    }
}

uint8_t *owner_classify(const Recording *recording, const Symbols *symbols) {
    size_t count = symbols->functions.count;
    Classifier classifier = {.recording = recording,
                             .symbols = symbols,
                             .owners = memory_alloc(count, 1),
                             .module_of = ids_new(count),
                             .files = memory_zeroed(strpool_size(&symbols->strings), sizeof(FileClues)),
                             .source_of = memory_zeroed(count, sizeof(StrId))};
    for (FunctionId id = 0; id < count; id++)
        survey_function(&classifier, id);
    survey_modules(&classifier);
    survey_sources(&classifier);
    for (FunctionId id = 0; id < count; id++)
        classifier.owners[id] = (uint8_t)judge_function(&classifier, id);
    judge_by_neighbours(&classifier);
    find_unmarked_kernel(&classifier);
    find_glue(&classifier);
    find_packaged(&classifier);
    vec_free(&classifier.inner_roots);
    idmap_free(&classifier.module_rows);
    vec_free(&classifier.modules);
    free(classifier.module_of);
    free(classifier.files);
    free(classifier.source_of);
    return classifier.owners;
}

const char *owner_reason(CodeOwner owner) {
    static const char *const reasons[OWNER_COUNT] = {
        [OWNER_HEADING] = "it is a heading, and no code",
        [OWNER_CLAIMED] = "you said so",
        [OWNER_STATED_USER] = "the input says so",
        [OWNER_USER_FILE] = "it has a library's name, but its source file holds other functions of the program",
        [OWNER_PROGRAM_LIBRARY] = "its module is named after the program",
        [OWNER_REMAINS] = "neither its source path, its name nor its module is a known library's",
        [OWNER_PACKAGED] = "its module is an installed program, and it is no library's",
        [OWNER_NOTHING_ELSE] = "it looks like a library's, but the profile has next to nothing else",
        [OWNER_DISCLAIMED] = "you said so",
        [OWNER_STATED_LIBRARY] = "the input names other code as the program's own",
        [OWNER_TOOLCHAIN_PATH] = "its source file belongs to the toolchain or the system",
        [OWNER_DEPENDENCY_PATH] = "its source file lies where dependencies are kept",
        [OWNER_BUILT_ELSEWHERE] = "it was compiled elsewhere than the program, and linked in",
        [OWNER_IMPLICIT] =
            "it is an implicit, defaulted or derived member, so its cost is charged to the line that uses it",
        [OWNER_GENERATED] = "a tool wrote its source, so its cost is charged to the line that calls it",
        [OWNER_WRAPPER] = "nearly all its cost is the one call that it stands for, so that is charged to its caller",
        [OWNER_STANDARD_NAME] = "its name belongs to a standard library",
        [OWNER_DEPENDENCY_NAME] = "its namespace is that of a well-known dependency",
        [OWNER_KERNEL] = "it runs in the kernel",
        [OWNER_SYSTEM_MODULE] = "its module is one of the system's libraries",
        [OWNER_DEPENDENCY_MODULE] = "its module lies where dependencies are kept",
        [OWNER_INTERPRETER] = "it is part of the interpreter or runtime that runs the program",
        [OWNER_STUB] = "it is a stub that the linker made for a call to another module",
        [OWNER_NO_LINES] = "it has no debug info, unlike the program's own code in the same module",
        [OWNER_UNKNOWN_CODE] = "the input gives it neither a name nor a module",
        [OWNER_WAIT] = "it is no code, but the kind of a wait",
        [OWNER_START_UP] = "it only starts a program, a thread or a closure",
        [OWNER_DISPATCH] = "it is how the interpreter steps through the program",
        [OWNER_THUNK] = "it only passes a call on",
    };
    return reasons[owner];
}

const char *owner_title(CodeOwner owner) {
    switch (owner) {
    case OWNER_PACKAGED:
    case OWNER_NOTHING_ELSE:
        return "The program's own";
    case OWNER_IMPLICIT:
    case OWNER_THUNK:
        return "The compiler's";
    case OWNER_GENERATED:
        return "Generated code";
    case OWNER_WRAPPER:
        return "A thin wrapper";
    default:
        return owner_is_user(owner) ? "Your code" : "A library's";
    }
}
