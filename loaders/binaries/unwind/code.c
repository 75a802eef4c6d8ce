#include "loaders/binaries/unwind/code.h"

#include "core/base/match.h"
#include "core/model/runtime.h"
#include "loaders/binaries/unwind/eh_frame.h"
#include "loaders/binaries/unwind/instructions.h"

#include <pthread.h>

enum {
    ENTRY_CODE_SIZE = 0x48 // The dynamic linker's _start with _dl_start_user, which have no call frame information.
};

// Reads a module's rules for one thread at a time, as libdw's handles are not thread-safe.
typedef struct {
    Handles handles;
    EhFrame eh_frame;
    Arena sites;
} RuleReader;

typedef struct {
    Binary *binary; // NULL for a module that has no file.
    bool is_system_library, is_vdso, is_linker, is_python, is_generated;
    Str name;

    pthread_mutex_t lock;      // For the rest.
    VEC(RuleReader *) readers; // Those that no thread is using.
    IdMap site_of_address;
    VEC(const UnwindSite *) sites;
    Arena arena;
} ModuleCode;

struct Code {
    Binaries *binaries;
    VEC(ModuleCode *) modules;
};

// A recorded address as its file sees it.
typedef struct {
    const Machine *machine; // NULL if it is not one that is unwound.
    Binary *binary;
    uint64_t address;
} Place;

Code *code_new(Binaries *binaries) {
    Code *code = memory_zeroed(1, sizeof *code);
    code->binaries = binaries_retain(binaries);
    return code;
}

void code_add_modules(Code *code, const Recording *recording) {
    while (code->modules.count < recording->modules.count) {
        const Module *row = &recording->modules.items[code->modules.count];
        ModuleCode *module = memory_zeroed(1, sizeof *module);
        vec_push(&code->modules, module);
        Str name = strpool_str(&recording->strings, row->name);
        if (row->kind == MODULE_ELF || row->kind == MODULE_VDSO)
            module->binary = binaries_get(code->binaries, recording, row);
        module->is_generated = row->kind == MODULE_JIT;
        module->is_python = runtime_of_module(name) == &RUNTIMES[RUNTIME_PYTHON];
        module->name = str_from(arena_copy(&module->arena, name));
        module->is_vdso = row->kind == MODULE_VDSO;
        module->is_linker = str_starts(name, "ld-") || str_starts(name, "ld.so");
        module->is_system_library = module->is_linker || str_starts(name, "libc.") || str_starts(name, "libc-") ||
                                    str_starts(name, "libpthread");
        module->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    }
}

// A return address can lie just past the end of the code, so it is placed by the byte before it.
static bool find_place(const ModuleCode *module, uint64_t recorded, bool returns, Place *place) {
    *place = (Place){.binary = module->binary};
    if (!module->binary || !binary_address(module->binary, recorded - returns, &place->address))
        return false;
    place->address += returns;
    const ElfFile *file = binary_file(module->binary);
    place->machine = file && file->is_64_bit ? machine_for_elf(file->machine) : NULL;
    return true;
}

static RuleReader *open_reader(Binary *binary) {
    RuleReader *reader = memory_zeroed(1, sizeof *reader);
    reader->handles.binary = binary;
    reader->eh_frame = eh_frame_open(&reader->handles);
    return reader;
}

static Rule read_rule(RuleReader *reader, const Machine *machine, uint64_t address) {
    Rule rule = rule_from_cfi(machine, reader->eh_frame.cfi, address, &reader->sites);
    if (rule.kind == RULE_NONE)
        rule = rule_from_cfi(machine, handles_debug_frame(&reader->handles), address, &reader->sites);
    return rule;
}

// Instructions are read only where they can matter, as that brings their pages into memory.
static UnwindSite make_site(const ModuleCode *module, RuleReader *reader, Place place, bool returns) {
    Rule rule = read_rule(reader, place.machine, place.address - returns);
    if (rule.kind == RULE_CALLED && !module->is_system_library && !module->is_vdso)
        return (UnwindSite){.rule = rule};
    if (instructions_return_from_signal(place.machine, place.binary, place.address))
        return (UnwindSite){rule_for_signal_return(place.machine, &reader->sites), .planted = returns};
    if (returns && instructions_end_context(place.machine, place.binary, place.address))
        return (UnwindSite){{.kind = RULE_ROOT}, .planted = true};
    int32_t pushed;
    if (rule.kind == RULE_NONE && !returns &&
        instructions_are_frameless(place.machine, place.binary, place.address, &pushed))
        rule = rule_for_entry(place.machine, pushed);
    return (UnwindSite){.rule = rule};
}

// Go keeps frame pointers, though its rules do not mention them. On aarch64 rules go by the stack pointer either way.
static bool omits_frame_pointer(Place place, const Rule *rule) {
    if (rule->kind == RULE_NONE || elf_file_section(binary_file(place.binary), ".note.go.buildid"))
        return false;
    for (size_t i = 0; place.machine->elf_machine == EM_AARCH64 && i < rule->save_count; i++)
        if (rule->saves[i].target == ARM_FP)
            return false;
    return rule->expression || rule->base != place.machine->frame_pointer;
}

const UnwindSite *code_site(Code *code, ModuleId id, uint64_t address, bool returns) {
    static const UnwindSite unknown = {0};
    ModuleCode *module = code->modules.items[id];
    Place place;
    if (!find_place(module, address, returns, &place) || !place.machine)
        return &unknown;
    uint64_t key = address << 1 | returns;
    pthread_mutex_lock(&module->lock);
    uint32_t index = idmap_get(&module->site_of_address, key);
    const UnwindSite *known = index == NO_ID ? NULL : module->sites.items[index];
    RuleReader *reader = known || !module->readers.count ? NULL : vec_pop(&module->readers);
    pthread_mutex_unlock(&module->lock);
    if (known)
        return known;

    // Two threads may make the same site, which is better than one waiting for the other.
    reader = reader ? reader : open_reader(module->binary);
    UnwindSite *site = arena_alloc(&reader->sites, 1, sizeof *site);
    *site = make_site(module, reader, place, returns);
    site->omits_frame_pointer = omits_frame_pointer(place, &site->rule);
    pthread_mutex_lock(&module->lock);
    idmap_set(&module->site_of_address, key, (uint32_t)module->sites.count);
    vec_push(&module->sites, site);
    vec_push(&module->readers, reader);
    pthread_mutex_unlock(&module->lock);
    return site;
}

// Functions that have the same information, as Python's trampolines do, share their rules.
const UnwindSite *code_generated_site(Code *code, const Machine *machine, const Mapping *function, uint64_t address,
                                      bool returns) {
    ModuleCode *module = code->modules.items[function->module];
    const GeneratedFrames *frames = function->frames;
    uint64_t key = hash_mix(frames->hash, address - returns - frames->address);
    pthread_mutex_lock(&module->lock);
    uint32_t index = idmap_intern(&module->site_of_address, key, (uint32_t)module->sites.count);
    if (index == module->sites.count) {
        EhFrame frame =
            eh_frame_open_bytes(machine->elf_machine, cursor_make(frames->bytes, frames->size), frames->address);
        UnwindSite *site = arena_alloc(&module->arena, 1, sizeof *site);
        site->rule = rule_from_cfi(machine, frame.cfi, address - returns, &module->arena);
        vec_push(&module->sites, site);
        eh_frame_close(&frame);
    }
    const UnwindSite *site = module->sites.items[index];
    pthread_mutex_unlock(&module->lock);
    return site;
}

static bool is_start_function(Str name) {
    Words names = WORDS(
        // glibc, musl and Bionic.
        "_start", "_dl_start_user", "__libc_start_main", "__libc_start_main_impl", "__libc_start_call_main",
        "libc_start_main_stage2", "__libc_init", "start_thread", "__start_thread", "thread_start", "clone", "__clone",
        "clone3", "__clone3", "_dlstart", "__uClibc_main", "_ZL15__pthread_startPv",
        // Zig, and the coroutines of Boost.Context and PHP.
        "start.posixCallMainAndExit", "make_fcontext", "zend_fiber_trampoline",
        // Go: a goroutine's root, and the roots of the scheduler's own stacks.
        "runtime.goexit", "runtime.rt0_go", "runtime.mstart", "runtime.mcall", "runtime.morestack",
        "runtime.systemstack", "runtime.clone");
    name = str_cut(&name, '@');
    str_eat_suffix(&name, ".abi0");
    return match_any(name, MATCH_WHOLE, names);
}

// Code without a size is taken to be the entry point's for a few instructions.
static bool is_at_entry_point(const ModuleCode *module, Place place, const AddressRange *function) {
    const ElfFile *file = binary_file(place.binary);
    if (!file || !(module->is_linker || elf_file_is_program(file, module->name)))
        return false;
    return function ? address_range_holds(*function, file->entry) : place.address - file->entry < ENTRY_CODE_SIZE;
}

// Most start code cannot be known by its name: it is stripped, or a program's own. It is at the entry point, or ends
// the thread when its callee returns. glibc's has unwind tables, which give the whole function to look for that in.
// musl's, and the assembly that starts a coroutine, has none.
Answer code_starts_thread(Code *code, ModuleId id, uint64_t address, bool returns) {
    const ModuleCode *module = code->modules.items[id];
    Place place;
    if (!find_place(module, address, returns, &place))
        return module->binary && !module->is_vdso && !binary_file(module->binary) ? ANSWER_UNKNOWN : ANSWER_NO;
    RuleKind rule = code_site(code, id, address, returns)->rule.kind;
    if (rule == RULE_ROOT)
        return ANSWER_YES;
    place.address -= returns;
    BinaryFunction function;
    bool found = binary_function_at(place.binary, place.address, &function), starts = false;
    if (found && function.named)
        starts = !function.symbol.is_stub && is_start_function(function.symbol.name);
    else if (found && place.machine)
        starts = instructions_exit_thread(place.machine, place.binary, function.symbol.range);
    starts = starts || is_at_entry_point(module, place, found ? &function.symbol.range : NULL);
    if (!starts && returns && place.machine && (rule == RULE_NONE || !function.named))
        starts = instructions_end_on_return(place.machine, place.binary, place.address + 1);
    return starts ? ANSWER_YES : ANSWER_NO;
}

// Go has a goroutine return to runtime.goexit, which never called it.
static bool ends_goroutine(Place place) {
    Symbol symbol;
    return binary_symbol_at(place.binary, place.address, &symbol) && str_starts(symbol.name, "runtime.goexit");
}

Answer code_takes_return(Code *code, ModuleId id, uint64_t address) {
    const ModuleCode *module = code->modules.items[id];
    Place place;
    if (!find_place(module, address, true, &place))
        return module->binary && binary_file(module->binary) ? ANSWER_NO : ANSWER_UNKNOWN;
    if (!place.machine)
        return ANSWER_UNKNOWN;
    bool takes = instructions_follow_call(place.machine, place.binary, place.address) ||
                 code_site(code, id, address, true)->planted || ends_goroutine(place);
    return takes ? ANSWER_YES : ANSWER_NO;
}

static bool find_function(const ModuleCode *module, uint64_t address, Place *place, AddressRange *function) {
    return find_place(module, address, true, place) && place->machine &&
           binary_unwind_range_at(place->binary, place->address - 1, function);
}

uint32_t code_locals_size(Code *code, ModuleId id, uint64_t address) {
    Place place;
    AddressRange function;
    return find_function(code->modules.items[id], address, &place, &function)
               ? instructions_locals_size(place.binary, function.start, place.address)
               : 0;
}

Answer code_is_called_from(Code *code, ModuleId id, uint64_t address, ModuleId caller_id, uint64_t caller) {
    Place place, call;
    AddressRange function;
    if (id != caller_id || !find_function(code->modules.items[id], address, &place, &function) ||
        !find_place(code->modules.items[id], caller, true, &call))
        return ANSWER_UNKNOWN;
    uint64_t target = instructions_call_target(call.binary, call.address);
    if (!target)
        return ANSWER_UNKNOWN;
    return target == function.start ? ANSWER_YES : ANSWER_NO;
}

bool code_is_planted(Code *code, ModuleId id, uint64_t address) {
    const ModuleCode *module = code->modules.items[id];
    return (module->is_system_library || module->is_vdso) && code_site(code, id, address, true)->planted;
}

bool code_is_system_library(const Code *code, ModuleId id) {
    return code->modules.items[id]->is_system_library;
}

bool code_is_python(const Code *code, ModuleId id) {
    return code->modules.items[id]->is_python;
}

bool code_is_generated(const Code *code, ModuleId id) {
    return code->modules.items[id]->is_generated;
}

static void free_module(ModuleCode *module) {
    for (size_t i = 0; i < module->readers.count; i++) {
        RuleReader *reader = module->readers.items[i];
        eh_frame_close(&reader->eh_frame);
        handles_close(&reader->handles);
        arena_free(&reader->sites);
        free(reader);
    }
    if (module->readers.count)
        input_release(binary_file(module->binary)->input, 0, binary_file(module->binary)->input->size);
    vec_free(&module->readers);
    idmap_free(&module->site_of_address);
    vec_free(&module->sites);
    arena_free(&module->arena);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

void code_free(Code *code) {
    for (size_t i = 0; i < code->modules.count; i++)
        free_module(code->modules.items[i]);
    vec_free(&code->modules);
    binaries_free(code->binaries);
    free(code);
}
