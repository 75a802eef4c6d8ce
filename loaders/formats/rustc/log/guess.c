#include "loaders/formats/rustc/log/matching.h"

#include "core/base/sorted.h"
#include "loaders/formats/rustc/log/pairing.h"

#include <math.h>

// How many earlier openings of each sort a unit may fill.
#define WINDOW 128
// An opening that was filled longer ago than this is no rival.
#define RECENT_LINES 200u
#define COST_FOLLOWING 8.0f
#define COST_UNEXPLAINED 16.0f
#define COST_WRONG_KIND 6.0f
// A guess among more packages than this is mostly wrong, unless `cargo -v` announced each unit.
#define MOST_CANDIDATES 3

// A point in the log after which one more compiler may start.
typedef struct {
    uint32_t line;
    UnitName name;   // Of an announcement.
    uint32_t script; // Otherwise, the build script that ended here.
    uint32_t filled; // The first line of the unit that took it, or NO_ID.
} Opening;

typedef struct {
    RustBuild *build;
    VEC(Opening) openings; // The announcements, then the build scripts, each by line.
    size_t announced;
    UnitName library; // The latest to start, of the units that have been named.
} Guesser;

static int compare_openings(const void *left, const void *right) {
    return COMPARE(((const Opening *)left)->line, ((const Opening *)right)->line);
}

static void list_openings(Guesser *guesser, const BuildLog *log) {
    const AnnouncementVec *announcements = log->commands.count ? &log->commands : &log->packages;
    vec_reserve(&guesser->openings, announcements->count);
    for (size_t i = 0; i < announcements->count; i++)
        vec_push(&guesser->openings,
                 (Opening){announcements->items[i].line, announcements->items[i].name, NO_ID, NO_ID});
    guesser->announced = guesser->openings.count;
    for (uint32_t i = 0; !log->commands.count && i < guesser->build->units.count; i++) {
        const CompileUnit *unit = &guesser->build->units.items[i];
        if (!unit->replayed && unit_apparent_kind(unit) == KIND_BIN)
            vec_push(&guesser->openings, (Opening){.line = unit_last_line(unit), .script = i, .filled = NO_ID});
    }
    qsort(guesser->openings.items + guesser->announced, guesser->openings.count - guesser->announced, sizeof(Opening),
          compare_openings);
}

typedef struct {
    size_t from, to;
} Window;

// The latest announcements, or build scripts, before a line.
static Window window_before(const Guesser *guesser, bool announcements, uint32_t line) {
    size_t first = announcements ? 0 : guesser->announced;
    size_t end = announcements ? guesser->announced : guesser->openings.count;
    const Opening *openings = guesser->openings.items;
    size_t low = first + sorted_rank(openings ? end - first : 0, i, openings[first + i].line < line);
    return (Window){low - MIN(low - first, WINDOW), low};
}

static StrId crate_hint_of(const RustBuild *build, const CompileUnit *unit) {
    for (size_t i = 0; i < unit->passes.count; i++) {
        StrId hint = unit->passes.items[i].crate_hint;
        if (hint && !str_starts(strpool_str(&build->strings, hint), "build_script_"))
            return hint;
    }
    return 0;
}

static bool kinds_clash(UnitKind announced, UnitKind apparent) {
    return announced != KIND_UNKNOWN && apparent != KIND_UNKNOWN && (announced == KIND_LIB) != (apparent == KIND_LIB);
}

static void allow_openings(const Guesser *guesser, Pairing *pairing, const CompileUnit *unit) {
    uint32_t line = unit_first_line(unit);
    UnitKind kind = unit_apparent_kind(unit);
    const char *hint = build_text(guesser->build, crate_hint_of(guesser->build, unit));
    Window window = window_before(guesser, true, line);
    for (size_t i = window.from; i < window.to; i++) {
        const Opening *opening = &guesser->openings.items[i];
        // The square keeps compilers in the order of their announcements.
        float wait = MIN((float)(line - opening->line) / 40, 2.5f), place = (float)(window.to - i);
        bool misnamed = *hint && !package_names_crate(build_text(guesser->build, opening->name.package), hint);
        float cost = wait * wait + MIN(place * place / 20, 4);
        pairing_allow(pairing, (uint32_t)i,
                      cost + (misnamed || kinds_clash(opening->name.kind, kind) ? COST_WRONG_KIND : 0));
    }
    window = window_before(guesser, false, line);
    for (size_t i = window.from; i < window.to; i++) {
        float wait = log1pf((float)(line - guesser->openings.items[i].line) / 100);
        pairing_allow(pairing, (uint32_t)i,
                      COST_FOLLOWING + MIN(wait * wait / 4, 1.5f) + (kind == KIND_BIN ? COST_WRONG_KIND : 0));
    }
}

static UnitName name_at(const Guesser *guesser, const Opening *opening) {
    if (opening->script == NO_ID)
        return opening->name;
    UnitName script = guesser->build->units.items[opening->script].name;
    return (UnitName){.package = script.package, .version = script.version};
}

static void name_unit(Guesser *guesser, CompileUnit *unit, uint32_t chosen) {
    Window window = window_before(guesser, true, unit_first_line(unit));
    if (chosen != NO_ID) {
        const Opening *opening = &guesser->openings.items[chosen];
        unit->name = name_at(guesser, opening);
        CompileUnit *script = opening->script == NO_ID ? NULL : &guesser->build->units.items[opening->script];
        if (script && !script->exact && script->start == TIME_UNKNOWN)
            script->name.kind = KIND_BUILD_SCRIPT;
    } else if (window.to > window.from && !unit->replayed && unit->finished && unit_apparent_kind(unit) != KIND_LIB) {
        // A package's binaries and tests follow its library unannounced.
        UnitName latest = guesser->library.package ? guesser->library : guesser->openings.items[window.to - 1].name;
        unit->name = (UnitName){.package = latest.package, .version = latest.version};
    }
    StrId hint = crate_hint_of(guesser->build, unit);
    if (hint && !package_names_crate(build_text(guesser->build, unit->name.package), build_text(guesser->build, hint)))
        unit->name = (UnitName){.package = hint};
    if (unit->name.kind == KIND_UNKNOWN)
        unit->name.kind = unit_apparent_kind(unit);
}

// What follows a build script may be any package that the script may be.
static void add_candidates_of(const Guesser *guesser, const Opening *opening, CompileUnit *unit) {
    unit_add_candidate(unit, name_at(guesser, opening).package);
    const IdVec *inherited = opening->script == NO_ID ? NULL : &guesser->build->units.items[opening->script].candidates;
    for (size_t i = 0; inherited && i < inherited->count; i++)
        unit_add_candidate(unit, inherited->items[i]);
}

// The unit could as well have filled any opening that was still free when its own appeared.
static void list_candidates(const Guesser *guesser, CompileUnit *unit, uint32_t chosen) {
    uint32_t line = unit_first_line(unit);
    uint32_t since = MAX(line - MIN(line, RECENT_LINES), chosen == NO_ID ? 0 : guesser->openings.items[chosen].line);
    unit_add_candidate(unit, unit->name.package);
    for (int announcements = 1; announcements >= (unit->name.kind == KIND_BUILD_SCRIPT); announcements--) {
        Window window = window_before(guesser, announcements, line);
        for (size_t i = window.to; i-- > window.from;)
            if (guesser->openings.items[i].filled > since)
                add_candidates_of(guesser, &guesser->openings.items[i], unit);
    }
}

void guess_names(RustBuild *build, const BuildLog *log) {
    Guesser guesser = {.build = build};
    list_openings(&guesser, log);
    Pairing pairing = {0};
    for (size_t i = 0; i < build->units.count; i++) {
        pairing_add_row(&pairing, COST_UNEXPLAINED);
        if (!build->units.items[i].replayed)
            allow_openings(&guesser, &pairing, &build->units.items[i]);
    }
    uint32_t *chosen = pairing_solve(&pairing, guesser.openings.count);
    for (size_t i = 0; i < build->units.count; i++) {
        CompileUnit *unit = &build->units.items[i];
        if (chosen[i] != NO_ID)
            guesser.openings.items[chosen[i]].filled = unit_first_line(unit);
        if (!unit->name.package)
            name_unit(&guesser, unit, chosen[i]);
        if (unit->name.kind == KIND_LIB && !unit->replayed)
            guesser.library = unit->name;
    }
    for (size_t i = 0; i < build->units.count; i++) {
        CompileUnit *unit = &build->units.items[i];
        if (!unit->exact && !unit->replayed && !unit->candidates.count)
            list_candidates(&guesser, unit, chosen[i]);
    }
    for (CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++)
        if (unit->candidates.count > MOST_CANDIDATES && unit->start == TIME_UNKNOWN && !log->commands.count &&
            !crate_hint_of(build, unit))
            unit->name = (UnitName){.kind = unit->name.kind};
    free(chosen);
    vec_free(&guesser.openings);
}
