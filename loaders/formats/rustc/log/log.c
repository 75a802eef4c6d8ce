#include "loaders/formats/rustc/log/log.h"
#include "loaders/formats/rustc/units/invocation.h"
#include "loaders/formats/rustc/units/time_line.h"
#include "loaders/input/lines.h"
#include <ctype.h>

typedef struct {
    BuildLog *log;
    RustBuild *build;
    IdMap package_of_crate; // From a crate's name to the announcement of the package that is spelled like it.
    uint32_t line;
    size_t damaged;
    uint32_t first_damaged;
} LogReader;

// What follows `word` in the line, or nothing.
static Str after(Str line, const char *word) {
    size_t at = str_find(line, word);
    return at == STR_NOT_FOUND ? (Str){0} : str_trim(str_skip(line, at + strlen(word)));
}

static bool parse_announcement(Str line, Str *package, Str *version) {
    Str rest = after(line, "Compiling ");
    if (!rest.len)
        rest = after(line, "Checking ");
    *package = str_cut(&rest, ' ');
    *version = str_cut(&rest, ' ');
    return package->len && str_eat(version, "v") && version->len && isdigit((unsigned char)version->ptr[0]);
}

bool log_line_announces(Str line) {
    Str package, version;
    return parse_announcement(line, &package, &version);
}

static void add_package(LogReader *reader, Str package, Str version) {
    char *crate = str_copy(package);
    for (char *dash = crate; (dash = strchr(dash, '-'));)
        *dash = '_';
    idmap_set(&reader->package_of_crate, build_string(reader->build, str_from(crate)),
              (uint32_t)reader->log->packages.count);
    free(crate);
    UnitName name = {.package = build_string(reader->build, package), .version = build_string(reader->build, version)};
    vec_push(&reader->log->packages, (Announcement){reader->line, name});
}

// The command names a crate, and a package can hold crates of other names. Failing all else it is the latest one.
static UnitName package_of_command(LogReader *reader, const Invocation *invocation) {
    const AnnouncementVec *packages = &reader->log->packages;
    Str package = invocation->package;
    if (!package.len && invocation_kind(invocation) == KIND_BUILD_SCRIPT) {
        Str folder = str_basename(invocation->out_dir);
        size_t dash = str_find_last_char(folder, '-');
        package = str_slice(folder, 0, dash == STR_NOT_FOUND ? 0 : dash);
    }
    UnitName latest = packages->count ? vec_last(packages).name : (UnitName){0};
    StrId id = build_string(reader->build, package.len ? package : invocation->crate_name);
    if (package.len && id == latest.package)
        return latest;
    uint32_t found = idmap_get(&reader->package_of_crate, id);
    if (found != NO_ID && (!package.len || packages->items[found].name.package == id))
        return packages->items[found].name;
    return package.len ? (UnitName){.package = id} : latest;
}

static void add_command(LogReader *reader, Str command) {
    Invocation invocation = {0};
    while (command.len)
        invocation_add_word(&invocation, str_cut(&command, ' '));
    if (!invocation.crate_name.len || !invocation.by_cargo)
        return;
    UnitName name = package_of_command(reader, &invocation);
    name.kind = invocation_kind(&invocation);
    name.target = build_string(reader->build, invocation.crate_name);
    vec_push(&reader->log->commands, (Announcement){reader->line, name});
}

// "0.42s", "1m 02s" or, long ago, "0.42 secs".
static int64_t parse_elapsed(Str text) {
    double minutes = 0, seconds;
    Str word = str_cut(&text, ' ');
    if (str_eat_suffix(&word, "m") && str_to_double(word, &minutes))
        word = str_cut(&text, ' ');
    str_eat_suffix(&word, "s");
    int64_t elapsed;
    return str_to_double(word, &seconds) && time_from_seconds(minutes * 60 + seconds, &elapsed) ? elapsed
                                                                                                : TIME_UNKNOWN;
}

static void read_status(LogReader *reader, Str line) {
    Str package, version;
    if (str_contains(line, "Running `"))
        add_command(reader, after(line, "Running `"));
    else if (parse_announcement(line, &package, &version))
        add_package(reader, package, version);
    else if (str_contains(after(line, "Finished "), "target(s) in "))
        vec_push(&reader->log->finishes, (Finish){reader->line, parse_elapsed(after(line, "target(s) in "))});
}

static void read_line(LogReader *reader, Str line) {
    TimeLine parsed;
    switch (time_line_parse(line, &parsed)) {
    case TIME_LINE_READ:
        vec_push(&reader->log->passes, time_line_pass(&parsed, reader->build));
        vec_last(&reader->log->passes).line = reader->line;
        break;
    case TIME_LINE_DAMAGED:
        if (!reader->damaged++)
            reader->first_damaged = reader->line;
        break;
    case TIME_LINE_NONE:
        read_status(reader, line);
    }
}

bool log_read(BuildLog *log, RustBuild *build, const Input *input, Progress *progress, Error *error) {
    LogReader reader = {.log = log, .build = build};
    Lines lines = lines_open(input, progress);
    StrBuf scratch = {0};
    for (Str line; lines_next(&lines, &line);) {
        reader.line = (uint32_t)lines.number;
        read_line(&reader, time_line_clean(line, &scratch));
    }
    strbuf_free(&scratch);
    idmap_free(&reader.package_of_crate);
    if (!lines_close(&lines, NULL, error))
        return false;
    if (!log->passes.count && reader.damaged)
        return error_set_line(error, reader.first_damaged, "save the log again, as rustc printed it",
                              "this time line is damaged, and the log has no whole one");
    if (!log->passes.count)
        return error_set(error, "record the build with `perfwalk cargo build`, or set RUSTFLAGS=-Ztime-passes",
                         "the log has no \"time:\" lines from rustc");
    if (reader.damaged)
        build_note(build, "Skipped %zu damaged time line%s, the first at line %u.", reader.damaged,
                   reader.damaged == 1 ? "" : "s", reader.first_damaged);
    return true;
}

void log_free(BuildLog *log) {
    vec_free(&log->passes);
    vec_free(&log->packages);
    vec_free(&log->commands);
    vec_free(&log->finishes);
}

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

void log_mark_replays(RustBuild *build, const BuildLog *log) {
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
