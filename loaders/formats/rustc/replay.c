#include "loaders/formats/rustc/replay.h"

// Cargo's "Finished" line is rounded to whole seconds after the first minute.
static int64_t generously(int64_t elapsed) {
    return elapsed + elapsed / 50 + 20 * MILLISECOND;
}

// A finished unit that no other unit's lines interrupt. `busy_until` is the last line of any unit before it.
static bool is_block(const RustBuild *build, size_t index, uint32_t busy_until) {
    const CompileUnit *unit = &build->units.items[index];
    bool interrupted = index + 1 < build->units.count && unit_first_line(unit + 1) < unit_last_line(unit);
    return unit->finished && !interrupted && busy_until < unit_first_line(unit);
}

// What the log says of one run of cargo, which printed the units [from, to).
typedef struct {
    size_t from, to;
    int64_t elapsed;
    uint32_t first_announcement; // Or NO_ID.
    IdMap announced;             // Its packages.
    bool *blocks;                // For each unit of the build.
} CargoRun;

// Blocks cannot have overlapped, so their totals must fit into the run's time. If they do not, some are replays: those
// that no "Compiling" line accounts for, and then the earliest, since cargo replays a unit before those that need it.
static void mark_by_totals(RustBuild *build, const CargoRun *run) {
    int64_t sum = 0, room = generously(run->elapsed);
    for (size_t i = run->from; i < run->to; i++)
        sum = MIN(sum + (run->blocks[i] ? build->units.items[i].total : 0), 2 * TIME_LIMIT);
    bool overfull = run->elapsed != TIME_UNKNOWN && sum > room;
    // A log that lacks its beginning also lacks announcements. It then starts with a unit that is not whole.
    bool lists_all = run->announced.count && run->from < run->to && build->units.items[run->from].exact;
    for (size_t i = run->to; i-- > run->from;) {
        CompileUnit *unit = &build->units.items[i];
        if (!run->blocks[i])
            continue;
        bool unannounced = unit->exact ? idmap_get(&run->announced, unit->name.package) == NO_ID
                                       : unit_first_line(unit) < run->first_announcement;
        unit->replayed = unannounced && (overfull || (unit->exact && lists_all));
        if (overfull && !unit->replayed) {
            unit->replayed = unit->total > room;
            room = unit->replayed ? 0 : room - unit->total;
        }
    }
}

// A unit whose files are older than the run was not compiled by it.
static void mark_by_file_times(RustBuild *build, const CargoRun *run) {
    int64_t end = 0;
    for (size_t i = run->from; i < run->to; i++)
        if (build->units.items[i].start != TIME_UNKNOWN)
            end = MAX(end, build->units.items[i].start + build->units.items[i].total);
    for (size_t i = run->from; i < run->to && run->elapsed != TIME_UNKNOWN; i++) {
        CompileUnit *unit = &build->units.items[i];
        unit->replayed |= unit->start != TIME_UNKNOWN && unit->start < end - generously(run->elapsed) - SECOND / 10;
    }
}

static bool *find_blocks(const RustBuild *build) {
    bool *blocks = memory_alloc(build->units.count, sizeof *blocks);
    uint32_t busy_until = 0;
    for (size_t i = 0; i < build->units.count; i++) {
        blocks[i] = is_block(build, i, busy_until);
        busy_until = MAX(busy_until, unit_last_line(&build->units.items[i]));
    }
    return blocks;
}

void replay_mark(RustBuild *build, const BuildLog *log) {
    bool *blocks = find_blocks(build);
    size_t unit = 0, package = 0;
    for (size_t i = 0; i <= log->finishes.count; i++) {
        Finish finish = i < log->finishes.count ? log->finishes.items[i] : (Finish){NO_ID, TIME_UNKNOWN};
        CargoRun run = {.from = unit, .elapsed = finish.elapsed, .first_announcement = NO_ID, .blocks = blocks};
        while (unit < build->units.count && unit_first_line(&build->units.items[unit]) < finish.line)
            unit++;
        run.to = unit;
        for (; package < log->packages.count && log->packages.items[package].line < finish.line; package++) {
            run.first_announcement = MIN(run.first_announcement, log->packages.items[package].line);
            idmap_set(&run.announced, log->packages.items[package].name.package, 0);
        }
        mark_by_totals(build, &run);
        mark_by_file_times(build, &run);
        idmap_free(&run.announced);
    }
    free(blocks);
}
