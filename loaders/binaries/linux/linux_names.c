#include "loaders/binaries/linux/linux_names.h"

#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/linux/jit_names.h"
#include "loaders/binaries/linux/kernel_names.h"

#include <inttypes.h>

// The pages of a large string table are let go after this many names, so that memory does not follow its size.
#define NAMES_BETWEEN_RELEASES 2048

typedef struct {
    Naming *naming;
    Binary *binary;
    bool verbatim; // Go's names are not mangled, and "main.cold" is a function of its own.
    Cause reservation;

    uint64_t *addresses; // For each location; 0 if it lies outside what the file loads.
    DebugFrames debug;

    Symbol symbol; // The last one met, and its function's name.
    Str name;
    size_t names_read;
    StrBuf scratch;
} ElfNaming;

static Str keep_scratch(ElfNaming *elf) {
    Str kept = {arena_copy(&elf->naming->arena, strbuf_str(&elf->scratch)), elf->scratch.len};
    strbuf_truncate(&elf->scratch, 0);
    return kept;
}

// The empty text if no symbol covers the address.
static Str symbol_name_at(ElfNaming *elf, uint64_t address) {
    Symbol symbol;
    if (!binary_symbol_at(elf->binary, address, &symbol))
        return STR("");
    if (elf->name.len && symbol.name.ptr == elf->symbol.name.ptr && symbol.is_stub == elf->symbol.is_stub)
        return elf->name;
    if (elf->verbatim)
        strbuf_add(&elf->scratch, symbol.name);
    else
        demangle(&elf->scratch, symbol.name);
    if (symbol.is_stub)
        strbuf_add_text(&elf->scratch, symbol.name.len ? "@plt" : "[plt]");
    if (++elf->names_read % NAMES_BETWEEN_RELEASES == 0)
        symbol_table_release(binary_symbols(elf->binary));
    elf->symbol = symbol;
    return elf->name = keep_scratch(elf);
}

static void leave_unnamed(ElfNaming *elf, size_t index) {
    uint64_t address = elf->addresses[index];
    Cause cause = !address || binary_symbols(elf->binary)->full ? CAUSE_SYMBOL_GAP : CAUSE_STRIPPED;
    AddressRange function;
    if (!address || !binary_unwind_range_at(elf->binary, address, &function)) {
        elf->naming->results[index].cause = cause;
        return;
    }
    strbuf_printf(&elf->scratch, "fn@0x%" PRIx64, function.start);
    naming_set_name(elf->naming, index, keep_scratch(elf), cause);
}

// The outermost frame takes the symbol's name where there is one, so that it is the same with and without DWARF.
static void name_location(ElfNaming *elf, size_t index) {
    Naming *naming = elf->naming;
    DebugRun run = elf->debug.runs ? elf->debug.runs[index] : (DebugRun){0};
    NamedFrame outermost = run.count ? elf->debug.frames.items[run.first] : (NamedFrame){0};
    Str name = elf->addresses[index] ? symbol_name_at(elf, elf->addresses[index]) : STR("");
    if (name.len)
        outermost.name = name;
    if (!outermost.name.len) {
        leave_unnamed(elf, index);
        return;
    }
    Cause cause = !elf->reservation && run.incomplete ? CAUSE_DEBUG_INFO_INCOMPLETE : elf->reservation;
    naming->results[index] = (NamedLocation){(uint32_t)naming->frames.count, MAX(run.count, 1), cause};
    vec_push(&naming->frames, outermost);
    for (uint32_t i = 1; i < run.count; i++)
        vec_push(&naming->frames, elf->debug.frames.items[run.first + i]);
}

static void name_from_files(Naming *naming, Binary *binary) {
    const ElfFile *file = binary_file(binary) ? binary_file(binary) : binary_debug_file(binary);
    ElfNaming elf = {naming, binary, elf_file_section(file, ".note.go.buildid") != NULL,
                     binary_cause(binary) == CAUSE_UNVERIFIED_BINARY ? CAUSE_UNVERIFIED_BINARY : CAUSE_NONE,
                     .addresses = memory_alloc(naming->count, sizeof *elf.addresses)};
    for (size_t i = 0; i < naming->count; i++)
        if (!binary_address(binary, naming_address(naming, i), &elf.addresses[i]))
            elf.addresses[i] = 0;
    DebugInfo *info = naming->inlines ? binary_debug_info(binary) : NULL;
    if (info)
        elf.debug = debug_info_frames(info, elf.addresses, naming->count, &naming->arena, naming->progress);
    for (size_t i = 0; i < naming->count && !progress_cancelled(naming->progress); i++)
        name_location(&elf, i);
    symbol_table_release(binary_symbols(binary));
    debug_frames_free(&elf.debug);
    strbuf_free(&elf.scratch);
    free(elf.addresses);
}

// vmlinux adds inline frames and lines to what a symbol list has, but only if it is surely the kernel that ran.
static bool has_usable_image(const Naming *naming, Binary *binary) {
    uint64_t address;
    return !naming->paths->kallsyms && binary_cause(binary) != CAUSE_UNVERIFIED_BINARY &&
           binary_address(binary, naming->module->base, &address);
}

void linux_name(Naming *naming, Binaries *binaries, const Module *kernel) {
    ModuleKind kind = naming->module->kind;
    if (kind == MODULE_JIT) {
        jit_name(naming);
        return;
    }
    Binary *binary = binaries_get(binaries, naming->recording, naming->module);
    binary_add_evidence(binary, &naming->evidence);
    if (kind == MODULE_KERNEL_MODULE || (kind == MODULE_KERNEL && !has_usable_image(naming, binary)))
        kernel_name(naming, binaries, kernel);
    else if (binary_file(binary) || binary_debug_file(binary))
        name_from_files(naming, binary);
    else
        naming_give_up(naming, binary_cause(binary));
}
