// The targets for files that a profile refers to. Each puts the bytes where a small recording says its module is.
#include "tests/fuzz/targets.h"

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/unwind/code.h"
#include "loaders/formats/perf/jitdump.h"
#include "loaders/loader.h"

enum {
    ADDRESSES = 96,
    JIT_PID = 7
};

// Where code lies in the small programs that are the seeds.
typedef struct {
    uint64_t first, step;
} Addresses;

static Recording *record_module(Module module, const char *path, Addresses addresses) {
    Builder *builder = builder_new();
    builder_begin_source(builder, "input", "perf");
    builder_source(builder)->platform = module.kind == MODULE_PE ? PLATFORM_WINDOWS : PLATFORM_LINUX;
    builder_event(builder, STR("cpu-clock"), UNIT_NANOSECONDS, 0);
    module.path = builder_string(builder, str_from(path));
    module.base_symbol = module.kind == MODULE_KERNEL ? builder_string(builder, STR("_text")) : 0;
    Location location = {.module = builder_module(builder, &module), .flags = LOCATION_HAS_ADDRESS};
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        location.address = addresses.first + i * addresses.step;
        builder_location(builder, &location);
    }
    Error error;
    return builder_finish(builder, &error);
}

static void ask_unwinder(Binaries *binaries, const Recording *recording) {
    Code *code = code_new(binaries);
    code_add_modules(code, recording);
    for (size_t i = 0; i < recording->locations.count; i += 4) {
        uint64_t address = recording->locations.items[i].address;
        code_site(code, 0, address, i % 8);
        code_starts_thread(code, 0, address, i % 8);
        code_takes_return(code, 0, address);
    }
    code_free(code);
}

static void name_module(Module module, const char *path, Addresses addresses, char *file) {
    SearchPaths paths = {.kallsyms = module.kind == MODULE_KERNEL ? file : NULL};
    path_list_add(&paths.debug, target_directory());
    Recording *recording = record_module(module, path ? path : file, addresses);
    Binaries *binaries = binaries_new(&paths);
    symbols_free(
        resolve_symbols(recording, binaries, (Detail){.inlines = true, .advice = module.kind != MODULE_ELF}, NULL));
    if (module.kind == MODULE_ELF)
        ask_unwinder(binaries, recording);
    binaries_free(binaries);
    recording_release(recording);
    path_list_free(&paths.debug);
    remove(file);
    free(file);
}

void target_elf(Str bytes) {
    name_module((Module){.kind = MODULE_ELF}, NULL, (Addresses){0x200, 13}, target_write_file("app", bytes));
}

void target_pdb(Str bytes) {
    name_module((Module){.kind = MODULE_PE}, "app.exe", (Addresses){0x1000, 3}, target_write_file("app.pdb", bytes));
}

void target_pe(Str bytes) {
    name_module((Module){.kind = MODULE_PE}, "app.exe", (Addresses){0x1000, 3}, target_write_file("app.exe", bytes));
}

void target_kallsyms(Str bytes) {
    uint64_t text = 0xffffffff81000000;
    name_module((Module){.kind = MODULE_KERNEL, .base = text}, "[kernel.kallsyms]", (Addresses){text, 16},
                target_write_file("kallsyms", bytes));
}

void target_jit_map(Str bytes) {
    name_module((Module){.kind = MODULE_JIT, .pid = JIT_PID}, "/tmp/perf-7.map", (Addresses){0x1000, 16},
                target_write_file("perf-7.map", bytes));
}

void target_jitdump(Str bytes) {
    char *path = target_write_file("jit-7.dump", bytes);
    LoadOptions options = {0};
    Input *input = input_from_memory("input", "", 0);
    Load load = {input, &options, binaries_new(&options.paths), builder_new(), NULL};
    builder_begin_source(load.builder, "input", "perf");
    Spaces spaces = {0};
    History history = {0};
    CycleClock clock = {.shift = 10, .multiplier = 500};
    jitdump_read(&load, &(JitDump){str_from(path), JIT_PID, bytes.len % 2, .cycle_clock = &clock}, &spaces, &history);
    history_free(&history);
    spaces_free(&spaces);
    builder_abandon(load.builder);
    binaries_free(load.binaries);
    input_close(input);
    free(path);
}
