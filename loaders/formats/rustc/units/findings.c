#include "loaders/formats/rustc/units/findings.h"

#include "core/model/units.h"

#define LEAST_ADVISED (20 * MILLISECOND)
#define ITEM_SHARE 20 // An item matters from this part of the work on, and a pass or a step from the next.
#define PASS_SHARE 10
#define MANY_INSTANCES 8
#define STARVED_SHARE 0.7 // Of its time, a compiler with the machine to itself is on a core for more than this.

static const struct {
    const char *prefix; // Of a query's or a pass's name.
    CompilerWork work;
} WORKS[] = {{"LLVM_", WORK_LLVM},
             {"expand_", WORK_EXPANSION},
             {"evaluate_obligation", WORK_TRAITS},
             {"type_op_", WORK_TRAITS},
             {"normalize_", WORK_TRAITS},
             {"try_normalize_", WORK_TRAITS},
             {"codegen_select_candidate", WORK_TRAITS},
             {"specialization_graph_of", WORK_TRAITS},
             {"eval_", WORK_CONSTANTS},
             {"typeck", WORK_TYPES},
             {"mir_borrowck", WORK_BORROWS}};

static const char *const WORK_NAMES[WORK_KINDS] = {
    "other queries", "macro expansion", "type checking", "trait solving", "borrow checking", "evaluation", "LLVM"};

static CompilerWork work_of(const RustBuild *build, const ItemCost *cost) {
    const StrId names[] = {cost->step, cost->query, cost->pass};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = 0; names[i] && j < COUNT_OF(WORKS); j++)
            if (str_starts(strpool_str(&build->strings, names[i]), WORKS[j].prefix))
                return WORKS[j].work;
    return WORK_OTHER;
}

static int compare_sums(const void *left, const void *right) {
    const ItemSum *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->item.name, b->item.name);
}

static void sum_unit(const RustBuild *build, const CompileUnit *unit, ItemSums *all, IdMap *places) {
    const UnitItems *items = &unit->items;
    for (const ItemCost *cost = items->costs.items; cost < vec_end(&items->costs); cost++) {
        all->work = time_add(all->work, cost->time);
        if (cost->item == NO_ID)
            continue;
        Item item = items->items.items[cost->item];
        uint32_t place = idmap_intern(places, hash_pair(unit->name.package, item.name), (uint32_t)all->sums.count);
        if (place == all->sums.count)
            vec_push(&all->sums, (ItemSum){.item = item, .package = unit->name.package});
        ItemSum *sum = vec_at(&all->sums, place);
        CompilerWork work = work_of(build, cost);
        sum->item.instances = MAX(sum->item.instances, item.instances);
        sum->total = time_add(sum->total, cost->time);
        sum->by_work[work] = time_add(sum->by_work[work], cost->time);
        sum->main_work = sum->by_work[work] > sum->by_work[sum->main_work] ? work : sum->main_work;
        all->named = time_add(all->named, cost->time);
    }
    all->profiler = time_add(all->profiler, items->profiler);
}

ItemSums findings_sum_items(const RustBuild *build) {
    ItemSums all = {0};
    IdMap places = {0};
    for (size_t i = 0; i < build->units.count; i++)
        sum_unit(build, &build->units.items[i], &all, &places);
    idmap_free(&places);
    vec_sort(&all.sums, compare_sums);
    return all;
}

static const char *remedy_for(const ItemSum *sum) {
    ItemKind kind = sum->item.kind;
    bool many = sum->item.instances >= MANY_INSTANCES;
    if (sum->main_work == WORK_EXPANSION)
        return "The macro itself is slow: set opt-level = 3 under [profile.dev.build-override], or give it less to do.";
    if (kind == ITEM_DERIVE)
        return "Drop the derive if it is unused, split the type, or move it to a crate that seldom changes.";
    switch (sum->main_work) {
    case WORK_CONSTANTS:
        return "Compute it at run time, as with LazyLock, or once in a build script.";
    case WORK_TRAITS:
        return "Shorten chains of generic calls, or box their results as dyn.";
    case WORK_TYPES:
    case WORK_BORROWS:
        return kind == ITEM_FUNCTION ? "Split the function, or turn repeated code into a loop over data." : NULL;
    case WORK_LLVM:
        if (many)
            return kind == ITEM_GENERIC ? "Use it with fewer types, or through dyn."
                                        : "Each closure and each type makes new copies: use fewer, or go through dyn.";
        return kind == ITEM_FUNCTION ? "Split it, or mark large functions that it calls #[inline(never)]." : NULL;
    default:
        return NULL;
    }
}

void findings_describe_item(const ItemSum *sum, StrBuf *out) {
    strbuf_printf(out, "%s is %s", units_share((double)sum->by_work[sum->main_work], (double)sum->total).text,
                  WORK_NAMES[sum->main_work]);
    if (sum->main_work == WORK_LLVM && sum->item.instances > 1)
        strbuf_printf(out, ", on %s functions", units_count(sum->item.instances).text);
    strbuf_add_char(out, '.');
}

bool findings_advise_item(const ItemSums *all, const ItemSum *sum, StrBuf *out) {
    int64_t main = sum->by_work[sum->main_work];
    const char *remedy = remedy_for(sum);
    if (sum->total < MAX(all->work / ITEM_SHARE, LEAST_ADVISED) || !remedy ||
        (2 * main < sum->total && sum->item.kind != ITEM_DERIVE))
        return false;
    findings_describe_item(sum, out);
    strbuf_printf(out, " %s", remedy);
    return true;
}

bool findings_describe_dependents(const RustBuild *build, const CriticalPath *path, uint32_t job, StrBuf *out) {
    IdVec dependents = critical_path_dependents(path, build, job);
    for (size_t i = 0; i < dependents.count; i++)
        strbuf_printf(out, "%s %s%s", i ? ", for" : "Pulled in by", build_text(build, dependents.items[i]),
                      i + 1 < dependents.count ? "" : ".");
    bool any = dependents.count;
    vec_free(&dependents);
    return any;
}

static bool is_starved(const CargoJob *job) {
    return job->cpu != TIME_UNKNOWN && (double)job->cpu < STARVED_SHARE * (double)(job->end - job->start);
}

static bool advise_script(const CargoJob *job, StrBuf *out) {
    if (job->cpu != TIME_UNKNOWN && 4 * job->cpu < job->end - job->start)
        strbuf_printf(out, "The script used only %s of CPU time, so it waits for something, such as a download.",
                      units_weight((double)job->cpu, UNIT_NANOSECONDS).text);
    else if (job->member)
        strbuf_add_text(out, "Keep what the script makes, and print cargo::rerun-if-changed so that it seldom runs.");
    else
        strbuf_add_text(out, "If the script compiles a library, see whether the crate can use the system's.");
    return true;
}

static int64_t time_in(const CompileUnit *unit, const char *name) {
    const Pass *pass = unit ? unit_find_pass(unit, name) : NULL;
    return pass ? pass->duration : 0;
}

bool findings_advise_step(const RustBuild *build, const CriticalPath *path, const PathStep *step, StrBuf *out) {
    const CargoJob *job = &build->jobs.items[step->job];
    const CompileUnit *unit = job->unit == NO_ID ? NULL : &build->units.items[job->unit];
    if (step->time < MAX(path->end / PASS_SHARE, 10 * LEAST_ADVISED))
        return false;
    if (job->name.kind == KIND_BUILD_SCRIPT_RUN)
        return advise_script(job, out);
    if (is_starved(job))
        return false;
    size_t before = out->len;
    if (!step->ends_at_metadata && 2 * time_in(unit, "run_linker") > step->time) {
        strbuf_add_text(out, "Most of it is linking: try mold, or debug = \"line-tables-only\".");
    } else if (!step->ends_at_metadata && 2 * time_in(unit, "LLVM_fatlto") > step->time) {
        strbuf_add_text(out, "Most of it is fat LTO, on one core: try lto = \"thin\".");
    } else if (findings_describe_dependents(build, path, step->job, out)) {
        strbuf_add_text(out, " See which features can go, with `cargo tree -e features -i ");
        strbuf_add_shell_word(out, build_text(build, job->name.package));
        strbuf_add_text(out, "`.");
    } else if (job->member && unit && !unit->items.recorded) {
        strbuf_add_text(out, "See which functions cost most with `");
        findings_add_items_command(build, out);
        strbuf_add_text(out, "`.");
    }
    return out->len > before;
}

bool findings_advise_schedule(const RustBuild *build, const CriticalPath *path, StrBuf *out) {
    // Where some needs are not known, the bound is too low to promise.
    if (!build->needs_complete || path->end < SECOND || 10 * path->bound > 6 * path->end)
        return false;
    strbuf_printf(out, "Units waited for job slots: with enough cores, the build could take %s. %s",
                  units_weight((double)path->bound, UNIT_NANOSECONDS).text,
                  2 * path->idle_cores > build->cores ? "Cores stood idle, so raise --jobs."
                                                      : "Here, any unit that is dropped or made faster helps.");
    return true;
}

IdMap findings_passes_lacking_items(const RustBuild *build) {
    int64_t *sums = memory_zeroed(strpool_size(&build->strings), sizeof *sums), all = 0;
    bool any_member = false;
    for (size_t i = 0; i < build->units.count; i++)
        any_member |= build->units.items[i].member;
    for (const CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++) {
        if (unit->member != any_member || unit->items.recorded || unit->name.kind == KIND_BUILD_SCRIPT_RUN)
            continue;
        all = time_add(all, unit->total);
        for (const Pass *pass = unit->passes.items; pass < vec_end(&unit->passes); pass++)
            if (pass_has(pass, PASS_HAS_ITEMS))
                sums[pass->name] = time_add(sums[pass->name], pass->duration);
    }
    IdMap slow = {0};
    for (StrId name = 0; name < strpool_size(&build->strings); name++)
        if (sums[name] >= MAX(all / PASS_SHARE, LEAST_ADVISED))
            idmap_set(&slow, name, 0);
    free(sums);
    return slow;
}

void findings_add_items_command(const RustBuild *build, StrBuf *out) {
    strbuf_printf(out, "perfwalk cargo --items %s", build->arguments ? build_text(build, build->arguments) : "build");
}

void findings_note_busy_machine(RustBuild *build) {
    int64_t time = 0, cpu = 0;
    for (const CargoJob *job = build->jobs.items; job < vec_end(&build->jobs); job++) {
        if (job->cpu != TIME_UNKNOWN && job->name.kind != KIND_BUILD_SCRIPT_RUN) {
            time = time_add(time, job->end - job->start);
            cpu = time_add(cpu, MIN(job->cpu, job->end - job->start));
        }
    }
    if (time > SECOND && (double)cpu < STARVED_SHARE * (double)time)
        build_note(build,
                   "The compilers were on a core for only %s of their time: the machine was busy, or its disk slow. "
                   "Compare units by the CPU column of `perfwalk crates`.",
                   units_share((double)cpu, (double)time).text);
}
