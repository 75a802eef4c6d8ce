#include "loaders/formats/rustc/units/build.h"

#include <math.h>

#define CANDIDATE_LIMIT 24

static const char *const KIND_NAMES[KIND_COUNT] = {
    "unknown", "lib", "proc-macro", "bin", "test", "bench", "example", "build-script", "build-script-run",
};

static const char *const ITEM_NAMES[ITEM_KINDS] = {"other", "function", "constant", "derive", "macro", "generic"};

Pass build_pass(RustBuild *build, Str name) {
    StrId id = build_string(build, name);
    uint32_t place = idmap_intern(&build->known_names, id, (uint32_t)build->infos.count);
    if (place == build->infos.count)
        vec_push(&build->infos, catalogue_find(name));
    Pass pass = {.info = build->infos.items[place], .name = id, .start = TIME_UNKNOWN, .parent = NO_ID};
    pass.parallel = pass.info ? pass_has(&pass, PASS_PARALLEL) : str_starts(name, "LLVM_");
    return pass;
}

CompileUnit *build_add_unit(RustBuild *build) {
    vec_push(&build->units, (CompileUnit){.start = TIME_UNKNOWN});
    return &vec_last(&build->units);
}

uint32_t build_add_job(RustBuild *build, UnitName name, int64_t start, int64_t end) {
    vec_push(
        &build->jobs,
        (CargoJob){
            .name = name, .unit = NO_ID, .start = start, .end = end, .metadata = TIME_UNKNOWN, .cpu = TIME_UNKNOWN});
    return (uint32_t)build->jobs.count - 1;
}

uint32_t *build_jobs_of_units(const RustBuild *build) {
    uint32_t *jobs = ids_new(build->units.count);
    for (uint32_t i = 0; i < build->jobs.count; i++)
        if (build->jobs.items[i].unit != NO_ID)
            jobs[build->jobs.items[i].unit] = i;
    return jobs;
}

static bool needs_kind(const RustBuild *build, const CargoJob *job, UnitKind kind) {
    for (size_t i = 0; i < job->needs.count; i++) {
        const UnitName *name = &build->jobs.items[job->needs.items[i].job].name;
        if (name->kind == kind && name->package == job->name.package)
            return true;
    }
    return false;
}

// A package that is built twice, for the host and for the target, has two of each. The first to end stands for both.
void build_link_scripts(RustBuild *build) {
    IdMap first = {0};
    CargoJob *jobs = build->jobs.items;
    for (uint32_t i = 0; i < build->jobs.count; i++) {
        uint64_t key = hash_mix(hash_pair(jobs[i].name.package, jobs[i].name.version), jobs[i].name.kind);
        if (jobs[i].end < jobs[idmap_intern(&first, key, i)].end)
            idmap_set(&first, key, i);
    }
    for (CargoJob *job = jobs; job < jobs + build->jobs.count; job++) {
        UnitKind kind = job->name.kind == KIND_BUILD_SCRIPT_RUN ? KIND_BUILD_SCRIPT : KIND_BUILD_SCRIPT_RUN;
        uint32_t other = idmap_get(&first, hash_mix(hash_pair(job->name.package, job->name.version), kind));
        if (other == NO_ID || job->name.kind == KIND_BUILD_SCRIPT || needs_kind(build, job, kind))
            continue;
        if (jobs[other].end <= job->start + 20 * MILLISECOND)
            vec_push(&job->needs, (JobNeed){other, false});
    }
    idmap_free(&first);
}

PRINTF_LIKE(2, 0) static StrId formatted(RustBuild *build, const char *format, va_list arguments) {
    StrBuf text = {0};
    strbuf_vprintf(&text, format, arguments);
    StrId id = build_string(build, strbuf_str(&text));
    strbuf_free(&text);
    return id;
}

void build_note(RustBuild *build, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(&build->notes, formatted(build, format, arguments));
    va_end(arguments);
}

void build_fact(RustBuild *build, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(&build->facts, (BuildFact){label, formatted(build, format, arguments)});
    va_end(arguments);
}

char *build_run_name(uint32_t run) {
    return run ? memory_printf("earlier-%u", run) : memory_strdup("compile time");
}

void build_free(RustBuild *build) {
    for (size_t i = 0; i < build->units.count; i++)
        unit_free(&build->units.items[i]);
    vec_free(&build->units);
    for (size_t i = 0; i < build->jobs.count; i++)
        vec_free(&build->jobs.items[i].needs);
    vec_free(&build->jobs);
    vec_free(&build->runs);
    vec_free(&build->notes);
    vec_free(&build->facts);
    vec_free(&build->infos);
    idmap_free(&build->known_names);
    strpool_free(&build->strings);
}

const char *unit_kind_name(UnitKind kind) {
    return KIND_NAMES[kind];
}

UnitKind unit_kind_from_name(Str name) {
    for (UnitKind kind = 0; kind < KIND_COUNT; kind++)
        if (str_is(name, KIND_NAMES[kind]))
            return kind;
    return KIND_UNKNOWN;
}

const char *item_kind_name(ItemKind kind) {
    return ITEM_NAMES[kind];
}

ItemKind item_kind_from_name(Str name) {
    for (ItemKind kind = 0; kind < ITEM_KINDS; kind++)
        if (str_is(name, ITEM_NAMES[kind]))
            return kind;
    return ITEM_OTHER;
}

const Pass *unit_find_pass(const CompileUnit *unit, const char *name) {
    for (size_t i = unit->passes.count; i-- > 0;) {
        const Pass *pass = &unit->passes.items[i];
        if (pass->info && strcmp(pass->info->name, name) == 0)
            return pass;
    }
    return NULL;
}

UnitKind unit_apparent_kind(const CompileUnit *unit) {
    const Pass *metadata = unit_find_pass(unit, "generate_crate_metadata");
    // Old releases print the metadata pass even where there is none to write.
    bool has_metadata = metadata && metadata->rss_start;
    if (unit_find_pass(unit, "run_linker"))
        return has_metadata ? KIND_PROC_MACRO : KIND_BIN;
    // Linking takes too long to be left out of a log.
    bool never_linked = unit_find_pass(unit, "total") && unit_find_pass(unit, "link_crate");
    return has_metadata || never_linked || unit_find_pass(unit, "link_rlib") ? KIND_LIB : KIND_UNKNOWN;
}

void unit_add_candidate(CompileUnit *unit, StrId package) {
    for (size_t i = 0; i < unit->candidates.count; i++)
        if (unit->candidates.items[i] == package)
            return;
    if (package && unit->candidates.count < CANDIDATE_LIMIT)
        vec_push(&unit->candidates, package);
}

uint32_t unit_first_line(const CompileUnit *unit) {
    return unit->passes.count ? unit->passes.items[0].line : 0;
}

uint32_t unit_last_line(const CompileUnit *unit) {
    return unit->passes.count ? vec_last(&unit->passes).line : 0;
}

int64_t unit_peak_memory(const CompileUnit *unit) {
    int64_t peak = 0;
    for (size_t i = 0; i < unit->passes.count; i++)
        peak = MAX(peak, MAX(unit->passes.items[i].rss_start, unit->passes.items[i].rss_end));
    return peak;
}

void unit_free(CompileUnit *unit) {
    vec_free(&unit->passes);
    vec_free(&unit->candidates);
    vec_free(&unit->items.items);
    vec_free(&unit->items.costs);
}

bool time_from_seconds(double seconds, int64_t *time) {
    if (!(seconds >= 0 && seconds * SECOND <= (double)TIME_LIMIT))
        return false;
    *time = llround(seconds * SECOND);
    return true;
}

bool package_names_crate(const char *package, const char *crate) {
    size_t i = 0;
    while (package[i] && (package[i] == crate[i] || (package[i] == '-' && crate[i] == '_')))
        i++;
    return !package[i] && !crate[i];
}
