#include "loaders/resolve.h"

#include "core/base/thread.h"
#include "loaders/advice/advice.h"
#include "loaders/binaries/linux/linux_names.h"

// An ELF module is shared among threads only in pieces of at least this many addresses.
#define PIECE_ADDRESSES 1000
#define MOST_FRAMES_EACH 32u // For each location, on average.

typedef struct {
    uint64_t address;
    LocationId location;
} LocatedAddress;

typedef struct {
    Naming naming;
    size_t rank; // Among its module's pieces.
} Piece;

typedef struct {
    const Recording *recording;
    Binaries *binaries;
    Detail detail;
    Progress *progress;

    const Profile *earlier; // Or NULL.
    LocationId *locations;  // To be looked up, by module and then by address.
    size_t *starts;         // Of each module's locations, and their end.
    NamedLocation *results;
    VEC(Piece) pieces; // By module and then by address.
    Piece **schedule;
    uint32_t *first_piece; // For each module, or NO_ID.
    uint32_t *kernels;     // For each source, the module of its kernel, or NO_ID.
} Resolver;

static bool needs_name(const Recording *recording, const Location *location) {
    if (location->module == NO_ID || !(location->flags & LOCATION_HAS_ADDRESS))
        return false;
    CauseClass class = cause_class(location->cause);
    bool unnamed = class == CAUSE_CLASS_UNNAMED || (!location->name && class != CAUSE_CLASS_STACK);
    return unnamed && location->cause != CAUSE_GUEST_CODE &&
           recording->modules.items[location->module].kind != MODULE_LABEL;
}

// Generated code may be named in its map only after it was first sampled.
static bool keeps_earlier_name(const Resolver *resolver, LocationId id, const bool *grown_modules) {
    if (!resolver->earlier || id >= resolver->earlier->recording->locations.count)
        return false;
    const Symbols *symbols = resolver->earlier->symbols;
    const Frame *frame = &symbols->frames.items[symbols->runs[id].first];
    bool is_unnamed_jit = (frame->flags & FRAME_JIT) && symbols_function(symbols, frame->function)->cause;
    return !is_unnamed_jit || !grown_modules[resolver->recording->locations.items[id].module];
}

static bool *find_grown_modules(const Resolver *resolver) {
    const Recording *recording = resolver->recording;
    bool *grown = memory_zeroed(recording->modules.count, sizeof *grown);
    if (!resolver->earlier)
        return grown;
    for (size_t id = resolver->earlier->recording->locations.count; id < recording->locations.count; id++)
        if (recording->locations.items[id].module != NO_ID)
            grown[recording->locations.items[id].module] = true;
    return grown;
}

static void collect_locations(Resolver *resolver) {
    const Recording *recording = resolver->recording;
    VEC(LocatedAddress) wanted = {0};
    size_t *next = memory_zeroed(recording->modules.count + 2, sizeof *next);
    bool *grown_modules = find_grown_modules(resolver);
    for (LocationId id = 0; id < recording->locations.count; id++) {
        const Location *location = &recording->locations.items[id];
        if (needs_name(recording, location) && !keeps_earlier_name(resolver, id, grown_modules)) {
            vec_push(&wanted, (LocatedAddress){location->address, id});
            next[location->module + 2]++;
        }
    }
    free(grown_modules);
    address_sort_vec(&wanted);
    for (size_t i = 2; i < recording->modules.count + 2; i++)
        next[i] += next[i - 1];
    resolver->locations = memory_alloc(wanted.count, sizeof *resolver->locations);
    for (size_t i = 0; i < wanted.count; i++) {
        LocationId id = wanted.items[i].location;
        resolver->locations[next[recording->locations.items[id].module + 1]++] = id;
    }
    resolver->starts = next;
    resolver->results = memory_zeroed(wanted.count, sizeof *resolver->results);
    vec_free(&wanted);
}

static void add_pieces(Resolver *resolver, ModuleId id) {
    const Module *module = &resolver->recording->modules.items[id];
    size_t start = resolver->starts[id], count = resolver->starts[id + 1] - start;
    if (!count)
        return;
    size_t pieces = module->kind == MODULE_ELF ? MAX(1, MIN(parallel_threads(), count / PIECE_ADDRESSES)) : 1;
    resolver->first_piece[id] = (uint32_t)resolver->pieces.count;
    for (size_t i = 0; i < pieces; i++) {
        size_t from = start + count * i / pieces, to = start + count * (i + 1) / pieces;
        Naming naming = {resolver->recording,
                         module,
                         binaries_paths(resolver->binaries),
                         resolver->detail.inlines,
                         resolver->progress,
                         resolver->locations + from,
                         to - from,
                         .results = resolver->results + from};
        vec_push(&resolver->pieces, (Piece){naming, i});
    }
}

// A module's first piece opens and indexes its files, which its other pieces would only wait for. So all first pieces
// go ahead, the largest in front.
static int compare_pieces(const void *a, const void *b) {
    const Piece *left = *(Piece *const *)a, *right = *(Piece *const *)b;
    int order = COMPARE(left->rank, right->rank);
    return order ? order : COMPARE(right->naming.count, left->naming.count);
}

static void plan(Resolver *resolver) {
    const Recording *recording = resolver->recording;
    collect_locations(resolver);
    resolver->first_piece = ids_new(recording->modules.count);
    resolver->kernels = ids_new(recording->sources.count);
    for (ModuleId id = 0; id < recording->modules.count; id++) {
        const Module *module = &recording->modules.items[id];
        add_pieces(resolver, id);
        if (module->kind == MODULE_KERNEL && resolver->kernels[module->source] == NO_ID)
            resolver->kernels[module->source] = id;
    }
    resolver->schedule = memory_alloc(resolver->pieces.count, sizeof *resolver->schedule);
    for (size_t i = 0; i < resolver->pieces.count; i++)
        resolver->schedule[i] = &resolver->pieces.items[i];
    qsort(resolver->schedule, resolver->pieces.count, sizeof *resolver->schedule, compare_pieces);
}

static void name_piece(void *context, size_t index, size_t thread) {
    (void)thread;
    Resolver *resolver = context;
    Naming *naming = &resolver->schedule[index]->naming;
    if (progress_cancelled(resolver->progress))
        return;
    ModuleKind kind = naming->module->kind;
    ModuleId kernel = resolver->kernels[naming->module->source];
    if (kind == MODULE_JIT) {
        jit_name(naming, resolver->binaries);
    } else if (kind == MODULE_KERNEL || kind == MODULE_KERNEL_MODULE) {
        kernel_name(naming, resolver->binaries, kernel == NO_ID ? NULL : &resolver->recording->modules.items[kernel]);
    } else {
        Binary *binary = binaries_get(resolver->binaries, resolver->recording, naming->module);
        binary_add_evidence(binary, &naming->evidence);
        naming_from_binary(naming, binary);
    }
    progress_add(resolver->progress, naming->count);
}

static void store_names(Symbols *symbols, const Naming *naming) {
    for (size_t i = 0; i < naming->count; i++) {
        NamedLocation result = naming->results[i];
        if (result.count || result.cause)
            symbols_set(symbols, naming->recording, naming->locations[i],
                        result.count ? naming->frames.items + result.first : NULL, result.count, result.cause);
    }
}

static void explain_all(const Resolver *resolver, Symbols *symbols) {
    Adviser adviser = {resolver->recording, .binaries = resolver->binaries};
    for (size_t i = 0; i < symbols->diagnoses.count && !progress_cancelled(resolver->progress); i++) {
        Diagnosis *diagnosis = &symbols->diagnoses.items[i];
        uint32_t piece = diagnosis->module == NO_ID ? NO_ID : resolver->first_piece[diagnosis->module];
        if (!diagnosis->reason && !diagnosis->fix)
            advice_give(&adviser, symbols, diagnosis,
                        piece == NO_ID ? NULL : &resolver->pieces.items[piece].naming.evidence);
    }
    adviser_free(&adviser);
}

// A debug file alone gives names, so the broken stacks may be the only sign that the binary is missing.
static void mark_missing_files(const Resolver *resolver, Symbols *symbols) {
    for (size_t i = 0; i < symbols->diagnoses.count; i++) {
        Diagnosis *diagnosis = &symbols->diagnoses.items[i];
        if (diagnosis->cause != CAUSE_NO_UNWIND_INFO || diagnosis->module == NO_ID)
            continue;
        const Module *module = &resolver->recording->modules.items[diagnosis->module];
        diagnosis->lacks_file = (module->kind == MODULE_ELF || module->kind == MODULE_VDSO) &&
                                !binary_file(binaries_get(resolver->binaries, resolver->recording, module));
    }
}

static void resolver_free(Resolver *resolver) {
    for (size_t i = 0; i < resolver->pieces.count; i++) {
        Naming *naming = &resolver->pieces.items[i].naming;
        vec_free(&naming->frames);
        arena_free(&naming->arena);
        strbuf_free(&naming->evidence);
    }
    vec_free(&resolver->pieces);
    free(resolver->locations);
    free(resolver->starts);
    free(resolver->results);
    free(resolver->schedule);
    free(resolver->first_piece);
    free(resolver->kernels);
}

Symbols *resolve_symbols(const Recording *recording, Binaries *binaries, Detail detail, Progress *progress) {
    return resolve_growth(NULL, recording, binaries, detail, progress);
}

// Frames that were looked up again leave their old rows behind, so now and then all are made afresh.
static bool can_extend(const Profile *earlier, const Recording *recording, const Binaries *binaries, Detail detail) {
    return earlier && earlier->recording->lineage == recording->lineage && earlier->symbols->binaries == binaries &&
           earlier->symbols->has_inlines == detail.inlines &&
           earlier->symbols->frames.count / MOST_FRAMES_EACH <= recording->locations.count;
}

Symbols *resolve_growth(const Profile *earlier, const Recording *recording, Binaries *binaries, Detail detail,
                        Progress *progress) {
    if (!can_extend(earlier, recording, binaries, detail))
        earlier = NULL;
    Resolver resolver = {recording, binaries, detail, progress, .earlier = earlier};
    plan(&resolver);
    progress_begin(progress, detail.inlines ? "Reading debug info" : "Naming functions",
                   resolver.starts[recording->modules.count]);
    parallel_for(resolver.pieces.count, name_piece, &resolver);

    Symbols *symbols = earlier ? symbols_extend(earlier->symbols, earlier->recording->locations.count, recording)
                               : symbols_new(recording);
    symbols->has_inlines = detail.inlines;
    symbols->binaries = binaries_retain(binaries);
    symbols->release_binaries = binaries_free;
    for (size_t i = 0; i < resolver.pieces.count && !progress_cancelled(progress); i++)
        store_names(symbols, &resolver.pieces.items[i].naming);
    if (!progress_cancelled(progress)) {
        symbols_complete(symbols, recording);
        advice_survey(symbols, recording, binaries);
    }
    mark_missing_files(&resolver, symbols);
    if (detail.advice)
        explain_all(&resolver, symbols);
    resolver_free(&resolver);
    if (!progress_cancelled(progress))
        return symbols;
    symbols_free(symbols);
    return NULL;
}
