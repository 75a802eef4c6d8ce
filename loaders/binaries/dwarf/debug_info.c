#include "loaders/binaries/dwarf/debug_info.h"

#include "loaders/binaries/dwarf/debug_calls.h"
#include "loaders/binaries/dwarf/debug_coverage.h"
#include "loaders/binaries/dwarf/debug_declarations.h"
#include "loaders/binaries/dwarf/debug_names.h"
#include "loaders/binaries/dwarf/debug_split.h"

#define PARTS_IN_EVIDENCE 3

// The pages of a large file are let go each time that this much of .debug_info has been walked.
#define BYTES_BETWEEN_RELEASES (16u << 20)

struct DebugInfo {
    const ElfFile *elf;
    DebugFile file, shared;
    bool lacks_part; // The dwz file is missing, or the DWARF cannot be read at all.
    AddressRange code;
    UnitRanges coverage;
    SplitSearch split_search;
    SplitUnit *splits; // For each unit.
};

// An address of the caller's, sorted first by its value and then by its unit.
typedef struct {
    uint64_t key;
    size_t index;
} Request;

typedef struct {
    DebugInfo *info;
    Arena *arena;
    DebugNames names;
    DebugDeclarations declarations;
    DebugFrames found;
    uint64_t bytes_walked;
} Lookup;

// One unit's part of a Lookup.
typedef struct {
    DebugUnit *functions; // The unit itself, its split half, or NULL if that is missing.
    LineProgram program;
    DebugCalls calls;
} UnitLookup;

static AddressRange code_range(const ElfFile *elf) {
    AddressRange code = {UINT64_MAX, 0};
    for (size_t i = 0; i < elf->sections.count; i++) {
        const ElfSection *section = &elf->sections.items[i];
        if (section->flags & SHF_EXECINSTR && section->address) {
            code.start = MIN(code.start, section->address);
            code.end = MAX(code.end, section->address + section->size);
        }
    }
    return code;
}

DebugInfo *debug_info_new(const ElfFile *debug, const ElfFile *shared, const char *binary_path,
                          const SearchPaths *paths) {
    DebugInfo *info = memory_zeroed(1, sizeof *info);
    info->elf = debug;
    debug_file_open(&info->file, debug);
    if (shared) {
        debug_file_open(&info->shared, shared);
        info->file.shared = &info->shared;
    }
    info->lacks_part = !info->file.units.count || (!shared && elf_file_section(debug, ".gnu_debugaltlink"));
    info->code = code_range(debug);
    info->coverage = debug_coverage_read(&info->file, elf_file_read_named(debug, ".debug_aranges"), info->code);
    info->split_search = (SplitSearch){paths, debug->input->name, .binary_path = binary_path};
    info->splits = memory_zeroed(info->file.units.count, sizeof *info->splits);
    return info;
}

// A call without a name ends the run, and the frame that made it stands for the rest.
static DebugRun add_frames(Lookup *lookup, UnitLookup *unit, uint32_t innermost, SourceLine line) {
    DebugFrames *found = &lookup->found;
    DebugRun run = {(uint32_t)found->frames.count,
                    innermost == NO_ID ? 1 : unit->calls.calls.items[innermost].depth + 1,
                    lookup->info->lacks_part || !unit->functions || unit->calls.damaged};
    vec_reserve(&found->frames, found->frames.count + run.count);
    NamedFrame *frames = found->frames.items + run.first;
    frames[run.count - 1] = (NamedFrame){.line = line.line};
    if (line.found)
        frames[run.count - 1].file = debug_lines_path(&unit->program, line.file, lookup->arena);
    for (uint32_t id = innermost; id != NO_ID; id = unit->calls.calls.items[id].caller) {
        DebugCall *call = &unit->calls.calls.items[id];
        if (!call->name.ptr) {
            call->name = debug_names_get(&lookup->names, unit->functions, call->offset);
            call->definition =
                debug_declarations_get(&lookup->declarations, unit->functions, &unit->program, call->offset);
        }
        frames[call->depth].definition = call->definition;
        frames[call->depth].name = call->name;
        if (!call->depth)
            break;
        frames[call->depth - 1] =
            (NamedFrame){.file = debug_lines_path(&unit->program, call->file, lookup->arena), .line = call->line};
        if (!call->name.len)
            run.count = call->depth;
    }
    found->frames.count += run.count;
    return run;
}

static void look_in_unit(Lookup *lookup, const Request *requests, const uint64_t *addresses, size_t count) {
    DebugInfo *info = lookup->info;
    DebugUnit *unit = &info->file.units.items[requests->key];
    debug_unit_open(unit);
    UnitLookup part = {unit, .program = debug_lines_open(unit)};
    if (unit->root->values[ATTRIBUTE_SPLIT_NAME].form)
        part.functions = split_unit_find(&info->splits[requests->key], &info->split_search, unit);
    if (part.functions)
        part.calls = debug_calls_find(part.functions, info->code, addresses, count);
    SourceLine *lines = memory_zeroed(count, sizeof *lines);
    debug_lines_find(&part.program, info->code, addresses, count, lines);
    for (size_t i = 0; i < count; i++)
        lookup->found.runs[requests[i].index] =
            add_frames(lookup, &part, part.functions ? part.calls.innermost[i] : NO_ID, lines[i]);
    lookup->bytes_walked += cursor_left(&unit->entries);
    free(lines);
    debug_calls_free(&part.calls);
    debug_lines_close(&part.program);
}

static Request *sort_requests(const DebugInfo *info, const uint64_t *addresses, size_t count) {
    Request *requests = memory_alloc(count, sizeof *requests);
    for (size_t i = 0; i < count; i++)
        requests[i] = (Request){addresses[i], i};
    address_sort(requests, count, sizeof *requests);
    for (size_t i = 0; i < count; i++)
        requests[i].key = debug_coverage_find(&info->coverage, requests[i].key);
    address_sort(requests, count, sizeof *requests);
    return requests;
}

DebugFrames debug_info_frames(DebugInfo *info, const uint64_t *addresses, size_t count, Arena *arena,
                              Progress *progress) {
    Lookup lookup = {
        info, arena, {.arena = arena}, {.arena = arena}, .found.runs = memory_zeroed(count, sizeof(DebugRun))};
    Request *requests = sort_requests(info, addresses, count);
    uint64_t *sorted = memory_alloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = addresses[requests[i].index];
        lookup.found.runs[i].incomplete = info->lacks_part;
    }
    for (size_t from = 0, to = 0; from < count && requests[from].key != NO_ID && !progress_cancelled(progress);
         from = to) {
        while (to < count && requests[to].key == requests[from].key)
            to++;
        look_in_unit(&lookup, requests + from, sorted + from, to - from);
        if (lookup.bytes_walked >= BYTES_BETWEEN_RELEASES) {
            input_release(info->elf->input, 0, info->elf->input->size);
            lookup.bytes_walked = 0;
        }
    }
    free(sorted);
    free(requests);
    debug_names_free(&lookup.names);
    debug_declarations_free(&lookup.declarations);
    return lookup.found;
}

void debug_frames_free(DebugFrames *frames) {
    free(frames->runs);
    vec_free(&frames->frames);
}

size_t debug_info_missing_parts(DebugInfo *info, StrBuf *evidence) {
    size_t missing = 0;
    for (size_t i = 0; i < info->file.units.count; i++) {
        const SplitUnit *split = &info->splits[i];
        if (once_done(&split->once) && !split->unit && missing++ < PARTS_IN_EVIDENCE)
            strbuf_add(evidence, strbuf_str(&split->evidence));
    }
    if (missing)
        strbuf_add(evidence, strbuf_str(&info->split_search.evidence));
    return missing;
}

void debug_info_free(DebugInfo *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->file.units.count; i++)
        if (once_done(&info->splits[i].once))
            split_unit_free(&info->splits[i]);
    free(info->splits);
    split_search_free(&info->split_search);
    vec_free(&info->coverage);
    debug_file_free(&info->shared);
    debug_file_free(&info->file);
    free(info);
}
