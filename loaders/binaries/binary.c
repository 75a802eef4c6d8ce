#include "loaders/binaries/binary.h"

#include "loaders/binaries/authorship.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/elf/go_table.h"
#include "loaders/binaries/elf/plt.h"
#include "loaders/binaries/elf/section_unpack.h"
#include "loaders/binaries/elf/unwind_ranges.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/pdb/image.h"

// A file, and how the search for it went.
typedef struct {
    Once once;
    ElfFile *file;
    StrBuf evidence;
} Found;

// Recorded addresses from `recorded` on stand for the addresses from `address` on.
typedef struct {
    uint64_t recorded, address, size;
} Placement;

struct Binary {
    Arena arena;
    Identity identity;
    SearchPaths paths; // Borrowed texts. Once the file is found in a container, that is the sysroot.
    DirectoryIndex *index;

    pthread_mutex_t processes_lock;
    IdVec processes;

    _Atomic(void *) parked;
    _Atomic(void (*)(void *)) release_parked;

    Once windows_once;
    WindowsImage *windows;
    StrBuf windows_evidence;

    Found ran, debug, shared;
    Cause cause;
    bool is_shadowed;

    Once placements_once, symbols_once, stubs_once, ranges_once, debug_info_once;
    VEC(Placement) placements;
    ElfFile *mini;
    SymbolTable symbols;
    bool is_go;
    GoTable go_table;
    Stubs stubs;
    AddressRanges ranges;
    DebugInfo *debug_info;
};

Binary *binary_new(const Identity *identity, const SearchPaths *paths, DirectoryIndex *index) {
    Binary *binary = memory_zeroed(1, sizeof *binary);
    binary->identity = *identity;
    identity_keep(&binary->identity, &binary->arena);
    binary->paths = *paths;
    pthread_mutex_init(&binary->processes_lock, NULL);
    binary->index = index;
    return binary;
}

void binary_add_process(Binary *binary, uint32_t pid) {
    if (once_done(&binary->ran.once))
        return;
    pthread_mutex_lock(&binary->processes_lock);
    if (!binary->processes.count || vec_last(&binary->processes) != pid)
        vec_push(&binary->processes, pid);
    pthread_mutex_unlock(&binary->processes_lock);
}

// NULL unless the module is a PE one.
static WindowsImage *windows_of(Binary *binary) {
    if (binary->identity.kind == MODULE_PE && once_begin(&binary->windows_once)) {
        binary->windows =
            windows_image_open(&binary->identity, &binary->paths, binary->index, &binary->windows_evidence);
        once_end(&binary->windows_once);
    }
    return binary->windows;
}

static bool is_elf_kind(ModuleKind kind) {
    return kind == MODULE_ELF || kind == MODULE_VDSO || kind == MODULE_KERNEL;
}

static FileSearch search_for(const Binary *binary, Found *found) {
    return (FileSearch){&binary->paths, binary->index, .evidence = &found->evidence};
}

static Cause cause_of_search(const Binary *binary, const FileSearch *search) {
    if (binary->ran.file)
        return search->doubted ? CAUSE_UNVERIFIED_BINARY : CAUSE_NONE;
    if (binary->identity.kind == MODULE_VDSO)
        return CAUSE_VDSO_MISMATCH;
    if (search->met_other_build)
        return CAUSE_BUILD_ID_MISMATCH;
    return search->met_unreadable ? CAUSE_UNREADABLE : CAUSE_FILE_MISSING;
}

const ElfFile *binary_file(Binary *binary) {
    if (once_begin(&binary->ran.once)) {
        FileSearch search = search_for(binary, &binary->ran);
        pthread_mutex_lock(&binary->processes_lock);
        if (is_elf_kind(binary->identity.kind))
            binary->ran.file = file_search_binary(&search, &binary->identity, &binary->processes);
        pthread_mutex_unlock(&binary->processes_lock);
        if (search.process_root && !binary->paths.sysroot)
            binary->paths.sysroot = arena_copy(&binary->arena, str_from(search.process_root));
        binary->is_shadowed = search.met_other_inode;
        binary->cause = cause_of_search(binary, &search);
        file_search_free(&search);
        once_end(&binary->ran.once);
    }
    return binary->ran.file;
}

const ElfFile *binary_debug_file(Binary *binary) {
    const ElfFile *file = binary_file(binary);
    if (file && elf_file_has_dwarf(file))
        return file;
    if (once_begin(&binary->debug.once)) {
        FileSearch search = search_for(binary, &binary->debug);
        if (is_elf_kind(binary->identity.kind))
            binary->debug.file = file_search_debug_file(&search, &binary->identity, file);
        file_search_free(&search);
        once_end(&binary->debug.once);
    }
    return binary->debug.file;
}

const ElfFile *binary_shared_file(Binary *binary) {
    const ElfFile *debug = binary_debug_file(binary);
    if (debug && once_begin(&binary->shared.once)) {
        FileSearch search = search_for(binary, &binary->shared);
        Cursor link = elf_file_read_named(debug, ".gnu_debugaltlink");
        if (link.size)
            binary->shared.file = file_search_shared_file(&search, debug, link);
        file_search_free(&search);
        once_end(&binary->shared.once);
    }
    return binary->shared.file;
}

static const ElfFile *any_file(Binary *binary) {
    return binary_file(binary) ? binary_file(binary) : binary_debug_file(binary);
}

const SearchPaths *binary_paths(Binary *binary) {
    (void)binary_file(binary);
    return &binary->paths;
}

bool binary_is_shadowed(Binary *binary) {
    (void)binary_file(binary);
    return binary->is_shadowed;
}

const char *binary_path(Binary *binary) {
    const char *path = windows_of(binary) ? windows_image_status(binary->windows).binary_path : NULL;
    if (path)
        return path;
    return binary_file(binary) ? binary_file(binary)->input->name : "";
}

Cause binary_cause(Binary *binary) {
    if (windows_of(binary)) {
        ImageStatus status = windows_image_status(binary->windows);
        if (!status.verified && (status.binary_path || status.pdb_path))
            return CAUSE_UNVERIFIED_BINARY;
        return status.binary_path ? CAUSE_NONE : CAUSE_FILE_MISSING;
    }
    (void)binary_file(binary);
    return binary->cause;
}

static Cause windows_gap_cause(ImageStatus status, Cause given) {
    if (status.pdb_path)
        return CAUSE_SYMBOL_GAP;
    if (status.pdb_refusal)
        return status.pdb_refusal;
    // A binary of the recorded build says which PDB is wanted, which is all that merging would add.
    bool identified = status.binary_path && status.verified;
    bool loader_knows = given == CAUSE_SYMBOLS_DISABLED || given == CAUSE_UNMERGED_TRACE;
    return loader_knows && !identified ? given : CAUSE_PDB_MISSING;
}

Cause binary_gap_cause(Binary *binary, uint64_t address, Cause given) {
    if (windows_of(binary))
        return windows_gap_cause(windows_image_status(binary->windows), given);
    if (!any_file(binary))
        return cause_class(given) == CAUSE_CLASS_UNNAMED ? given : binary->cause;
    return !address || binary_symbols(binary)->full ? CAUSE_SYMBOL_GAP : CAUSE_STRIPPED;
}

BuildId binary_build_id(Binary *binary) {
    return binary_file(binary) ? binary_file(binary)->build_id : binary->identity.build_id;
}

uint16_t binary_machine(Binary *binary) {
    if (windows_of(binary))
        return windows_image_status(binary->windows).machine;
    return any_file(binary) ? any_file(binary)->machine : EM_NONE;
}

// Making a debug file rewrites the offsets in its program headers. Linkers put each segment at the first offset that
// agrees with its address modulo its alignment, which gives them back up to the first segment with zero-filled data.
static void place_by_layout_rule(Binary *binary, const ElfFile *debug) {
    uint64_t offset = 0;
    for (size_t i = 0; i < debug->segments.count; i++) {
        const ElfSegment *segment = &debug->segments.items[i];
        if (segment->type != PT_LOAD)
            continue;
        if (segment->flags & PF_W || !segment->alignment)
            break;
        offset += (segment->address - offset) % segment->alignment;
        vec_push(&binary->placements, (Placement){offset, segment->address, segment->memory_size});
        offset += segment->memory_size;
    }
}

static void place_segments(Binary *binary, const ElfFile *file) {
    for (size_t i = 0; i < file->segments.count; i++) {
        const ElfSegment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->file_size)
            vec_push(&binary->placements, (Placement){segment->offset, segment->address, segment->file_size});
    }
}

// The kernel moves as a whole at each boot, and the recording says where one of its symbols lay.
static void place_kernel(Binary *binary, const ElfFile *file) {
    const Identity *identity = &binary->identity;
    const char *anchor = *identity->base_symbol ? identity->base_symbol : "_text";
    uint64_t linked_at;
    if (!identity->base || !symbol_table_find_name(binary_symbols(binary), anchor, &linked_at))
        return;
    for (size_t i = 0; i < file->segments.count; i++) {
        const ElfSegment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            vec_push(&binary->placements, (Placement){segment->address - linked_at + identity->base, segment->address,
                                                      segment->memory_size});
    }
}

static void place(Binary *binary) {
    if (!once_begin(&binary->placements_once))
        return;
    const ElfFile *file = any_file(binary);
    if (file && binary->identity.kind == MODULE_KERNEL)
        place_kernel(binary, file);
    else if (file && elf_file_has_code(file))
        place_segments(binary, file);
    else if (file)
        place_by_layout_rule(binary, file);
    address_sort_vec(&binary->placements);
    once_end(&binary->placements_once);
}

bool binary_address(Binary *binary, uint64_t recorded, uint64_t *address) {
    if (binary->identity.kind == MODULE_PE) {
        *address = recorded;
        return recorded <= UINT32_MAX;
    }
    place(binary);
    size_t rank = address_rank_in(&binary->placements, recorded);
    if (!rank)
        return false;
    const Placement *placement = &binary->placements.items[rank - 1];
    *address = recorded - placement->recorded + placement->address;
    return recorded - placement->recorded < placement->size;
}

bool binary_recorded_address(Binary *binary, uint64_t address, uint64_t *recorded) {
    place(binary);
    for (size_t i = 0; i < binary->placements.count; i++) {
        const Placement *placement = &binary->placements.items[i];
        *recorded = address - placement->address + placement->recorded;
        if (address - placement->address < placement->size)
            return true;
    }
    return false;
}

Cursor binary_code(Binary *binary, uint64_t address) {
    if (windows_of(binary))
        return address <= UINT32_MAX ? windows_image_code(binary->windows, (uint32_t)address) : (Cursor){0};
    return binary_file(binary) ? elf_file_read_at(binary_file(binary), address) : (Cursor){0};
}

// MiniDebugInfo: a packed ELF file with the symbols that .dynsym lacks.
static ElfFile *open_mini(const ElfFile *file) {
    size_t size = 0;
    Cursor packed = elf_file_read_named(file, ".gnu_debugdata");
    uint8_t *bytes = packed.size ? section_unpack_xz(packed, &size) : NULL;
    return bytes ? elf_file_adopt(".gnu_debugdata", bytes, size) : NULL;
}

const SymbolTable *binary_symbols(Binary *binary) {
    if (once_begin(&binary->symbols_once)) {
        const ElfFile *file = any_file(binary), *debug = binary_debug_file(binary);
        if (file && !debug)
            binary->mini = open_mini(file);
        if (file)
            binary->symbols = symbol_table_build(file, debug, binary->mini);
        binary->is_go = file && elf_file_section(file, ".note.go.buildid");
        if (file && !binary->symbols.full)
            binary->go_table = go_table_open(file);
        once_end(&binary->symbols_once);
    }
    return &binary->symbols;
}

bool binary_is_go(Binary *binary) {
    (void)binary_symbols(binary);
    return binary->is_go;
}

static bool stub_at(Binary *binary, uint64_t address, Symbol *symbol) {
    const ElfFile *file = binary_file(binary);
    AddressRange section;
    if (!file || !plt_section_at(file, address, &section))
        return false;
    if (once_begin(&binary->stubs_once)) {
        binary->stubs = plt_read(file, binary_symbols(binary));
        once_end(&binary->stubs_once);
    }
    size_t rank = address_rank_in(&binary->stubs, address);
    if (rank && address_range_holds(binary->stubs.items[rank - 1].range, address)) {
        *symbol = binary->stubs.items[rank - 1];
        return true;
    }
    *symbol = (Symbol){section, .is_stub = true};
    if (rank)
        symbol->range.start = MAX(section.start, binary->stubs.items[rank - 1].range.end);
    if (rank < binary->stubs.count)
        symbol->range.end = MIN(section.end, binary->stubs.items[rank].range.start);
    return true;
}

// A symbol without a size must not reach into a function that has lost its own.
static bool unsized_symbol_reaches(Binary *binary, Symbol *symbol, uint64_t address) {
    AddressRange function;
    if (!binary_unwind_range_at(binary, address, &function))
        return binary_symbols(binary)->full;
    symbol->range.end = MIN(symbol->range.end, function.end);
    return function.start <= symbol->range.start;
}

bool binary_symbol_at(Binary *binary, uint64_t address, Symbol *symbol) {
    bool found = symbol_table_find(binary_symbols(binary), address, symbol);
    if ((found && !symbol->unsized) || (!found && go_table_find(&binary->go_table, address, symbol)))
        return true;
    return stub_at(binary, address, symbol) || (found && unsized_symbol_reaches(binary, symbol, address));
}

bool binary_unwind_range_at(Binary *binary, uint64_t address, AddressRange *range) {
    if (once_begin(&binary->ranges_once)) {
        if (binary_file(binary))
            binary->ranges = unwind_ranges_read(binary_file(binary));
        once_end(&binary->ranges_once);
    }
    size_t rank = address_rank_in(&binary->ranges, address);
    if (!rank || !address_range_holds(binary->ranges.items[rank - 1], address))
        return false;
    *range = binary->ranges.items[rank - 1];
    return true;
}

bool binary_function_at(Binary *binary, uint64_t address, BinaryFunction *function) {
    *function = (BinaryFunction){0};
    if (windows_of(binary)) {
        ImageFunction found;
        if (address > UINT32_MAX || !windows_image_function(binary->windows, (uint32_t)address, &found))
            return false;
        *function = (BinaryFunction){{{found.start, found.end}, .name = found.name}, found.entry, found.name.len > 0};
        return true;
    }
    function->named = binary_symbol_at(binary, address, &function->symbol);
    if (!function->named && !binary_unwind_range_at(binary, address, &function->symbol.range))
        return false;
    function->entry = function->symbol.range.start;
    return true;
}

void binary_add_name(Binary *binary, const BinaryFunction *function, StrBuf *out) {
    const Symbol *symbol = &function->symbol;
    // Go's names are not mangled, and "main.cold" is a function of its own.
    if (binary->identity.kind == MODULE_PE || binary->is_go)
        strbuf_add(out, symbol->name);
    else
        demangle(out, symbol->name);
    if (symbol->is_stub)
        strbuf_add_text(out, symbol->name.len ? "@plt" : "[plt]");
}

void binary_release_names(Binary *binary) {
    symbol_table_release(binary_symbols(binary));
}

DebugInfo *binary_debug_info(Binary *binary) {
    if (once_begin(&binary->debug_info_once)) {
        const ElfFile *debug = binary_debug_file(binary);
        if (debug && elf_file_has_dwarf(debug))
            binary->debug_info =
                debug_info_new(debug, binary_shared_file(binary), binary->identity.path, &binary->paths);
        once_end(&binary->debug_info_once);
    }
    return binary->debug_info;
}

bool binary_has_debug_info(Binary *binary) {
    if (windows_of(binary))
        return windows_image_status(binary->windows).pdb_path;
    return binary_debug_file(binary) && elf_file_has_dwarf(binary_debug_file(binary));
}

DebugFrames binary_frames(Binary *binary, const uint64_t *addresses, size_t count, Arena *arena, Progress *progress) {
    if (windows_of(binary))
        return windows_image_frames(binary->windows, addresses, count, progress);
    if (!binary_debug_info(binary))
        return (DebugFrames){.runs = memory_zeroed(count, sizeof(DebugRun))};
    DebugFrames frames = debug_info_frames(binary->debug_info, addresses, count, arena, progress);
    authorship_add(&frames, count, arena);
    return frames;
}

void binary_park(Binary *binary, void *state, void (*release)(void *state)) {
    binary->release_parked = release;
    void *displaced = atomic_exchange(&binary->parked, state);
    if (displaced)
        release(displaced);
}

void *binary_unpark(Binary *binary) {
    return atomic_exchange(&binary->parked, NULL);
}

void binary_add_evidence(Binary *binary, StrBuf *out) {
    if (windows_of(binary)) {
        strbuf_add(out, strbuf_str(&binary->windows_evidence));
        return;
    }
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&binary->identity.build_id, hex);
    strbuf_printf(out, "Recorded build id: %s\n", *hex ? hex : "none");
    (void)binary_shared_file(binary);
    strbuf_add(out, strbuf_str(&binary->ran.evidence));
    strbuf_add(out, strbuf_str(&binary->debug.evidence));
    strbuf_add(out, strbuf_str(&binary->shared.evidence));
}

static void found_free(Found *found) {
    elf_file_close(found->file);
    strbuf_free(&found->evidence);
}

void binary_free(Binary *binary) {
    binary_park(binary, NULL, binary->release_parked);
    windows_image_close(binary->windows);
    strbuf_free(&binary->windows_evidence);
    debug_info_free(binary->debug_info);
    vec_free(&binary->placements);
    vec_free(&binary->stubs);
    vec_free(&binary->ranges);
    symbol_table_free(&binary->symbols);
    elf_file_close(binary->mini);
    found_free(&binary->ran);
    found_free(&binary->debug);
    found_free(&binary->shared);
    vec_free(&binary->processes);
    pthread_mutex_destroy(&binary->processes_lock);
    arena_free(&binary->arena);
    free(binary);
}
