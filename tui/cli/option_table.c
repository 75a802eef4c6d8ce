#include "tui/cli/option_table.h"

#include "core/base/pattern.h"
#include "core/query/search.h"
#include "loaders/formats/formats.h"

#define STORE(name)                                                                                                    \
    static bool name(__attribute__((unused)) const Option *option, void *field,                                        \
                     __attribute__((unused)) const char *value, __attribute__((unused)) Error *error)

static bool has_word(const char *words, const char *word) {
    for (Str rest = str_from(words); rest.len;)
        if (str_is(str_cut(&rest, ' '), word))
            return true;
    return false;
}

static bool refuse(const Option *option, const char *value, const char *remedy, Error *error) {
    return error_set(error, remedy, "--%s cannot be '%s'", option->name, value);
}

static bool check_choice(const Option *option, const char *value, Error *error) {
    StrBuf choices = {0};
    option_add_choices(option, &choices);
    char *remedy = memory_printf("use one of: %s", strbuf_text(&choices));
    bool good = !choices.len || has_word(strbuf_text(&choices), value) || refuse(option, value, remedy, error);
    free(remedy);
    strbuf_free(&choices);
    return good;
}

static bool check_pattern(const char *value, Error *error) {
    Pattern *pattern = pattern_compile(value, error);
    bool good = pattern != NULL;
    pattern_free(pattern);
    return good;
}

STORE(store_true) {
    *(bool *)field = true;
    return true;
}

STORE(store_false) {
    *(bool *)field = false;
    return true;
}

STORE(store_text) {
    *(const char **)field = value;
    return check_choice(option, value, error);
}

STORE(store_copy) {
    free(*(char **)field);
    *(char **)field = memory_strdup(value);
    return check_choice(option, value, error);
}

STORE(store_pattern) {
    return store_copy(option, field, value, error) && check_pattern(value, error);
}

STORE(store_path) {
    path_list_add(field, value);
    return true;
}

STORE(store_source_map) {
    path_list_add(field, value);
    return strchr(value, '=') || refuse(option, value, "write it as FROM=TO", error);
}

STORE(store_symbol_server) {
    path_list_add(field, value);
    return strcasestr(value, "http://") || strcasestr(value, "https://") ||
           refuse(option, value, "give an http or https URL; for a folder, use --debug-dir", error);
}

STORE(store_focus) {
    query_add_transform(field, TRANSFORM_KEEP_MATCHING, value, NULL);
    return targets_check_search(value, error);
}

STORE(store_hide) {
    query_add_transform(field, TRANSFORM_HIDE_MATCHING, value, NULL);
    return targets_check_search(value, error);
}

STORE(store_mine) {
    query_add_owner_rule(field, (OwnerRule){.is_search = true, .is_users = true}, value);
    return targets_check_search(value, error);
}

STORE(store_top_level) {
    static const char *const words[] = {
        [BY_PROCESS] = "process", [BY_THREAD_GROUP] = "pool", [BY_THREAD] = "thread", [BY_NONE] = "none"};
    for (TopLevel level = 0; level < COUNT_OF(words); level++)
        if (strcmp(value, words[level]) == 0)
            *(TopLevel *)field = level;
    return check_choice(option, value, error);
}

STORE(store_id) {
    uint64_t id;
    if (!str_to_u64(str_from(value), 10, &id) || id >= NO_ID)
        return refuse(option, value, "give a whole number", error);
    *(uint32_t *)field = (uint32_t)id;
    return true;
}

STORE(store_limit) {
    uint64_t limit;
    if (!str_to_u64(str_from(value), 10, &limit))
        return refuse(option, value, "give a whole number, or 0 for no limit", error);
    *(size_t *)field = limit && limit < SIZE_MAX ? (size_t)limit : SIZE_MAX;
    return true;
}

STORE(store_percent) {
    Str text = str_from(value);
    str_eat_suffix(&text, "%");
    return (str_to_double(text, field) && *(double *)field >= 0) ||
           refuse(option, value, "give a percentage such as 2.5", error);
}

// An empty text leaves the time as it is.
static bool parse_time(Str text, uint64_t *time) {
    double scale = 1e9, count = 0;
    if (str_eat_suffix(&text, "ms"))
        scale = 1e6;
    else if (str_eat_suffix(&text, "us"))
        scale = 1e3;
    if (text.len == 0)
        return scale == 1e9;
    str_eat_suffix(&text, "s");
    if (!str_to_double(text, &count) || count < 0 || count * scale >= 1e19)
        return false;
    *time = (uint64_t)(count * scale + 0.5);
    return true;
}

STORE(store_time) {
    Filter *filter = field;
    Str to = str_from(value), from = str_cut(&to, '-');
    if (strchr(value, '-') && parse_time(from, &filter->from) && parse_time(to, &filter->to) &&
        filter->from < filter->to)
        return true;
    return refuse(option, value, "give seconds from the first sample, as in 1.5-3, 200ms-800ms or 2-", error);
}

STORE(store_duration) {
    Str text = str_from(value);
    uint64_t *duration = field, scale = str_eat_suffix(&text, "m") ? 60 : 1;
    return (parse_time(text, duration) && *duration && !__builtin_mul_overflow(*duration, scale, duration)) ||
           refuse(option, value, "give seconds, as in 10 or 0.5, or a time such as 200ms or 5m", error);
}

STORE(store_repeats) {
    uint64_t runs;
    if (!str_to_u64(str_from(value), 10, &runs) || !runs || runs > INT32_MAX)
        return refuse(option, value, "give a whole number of runs, such as 20", error);
    *(unsigned *)field = (unsigned)runs;
    return true;
}

STORE(store_frequency) {
    uint64_t hertz;
    if (!str_to_u64(str_from(value), 10, &hertz) || !hertz || hertz > INT32_MAX)
        return refuse(option, value, "give a whole number of samples a second, such as 999", error);
    *(unsigned *)field = (unsigned)hertz;
    return true;
}

// As pgrep and pidof print them, too.
STORE(store_pids) {
    PidList *pids = field;
    const char *rest = value;
    do {
        uint64_t pid;
        size_t length = strcspn(rest, ", \n");
        if (!str_to_u64((Str){rest, length}, 10, &pid) || !pid || pid > INT32_MAX)
            return refuse(option, value, "give a process id, or several with commas; pgrep NAME finds them", error);
        vec_push(pids, (pid_t)pid);
        rest += length + strspn(rest + length, ", \n");
    } while (*rest);
    return true;
}

STORE(store_window) {
    *(uint64_t *)field = 0;
    return strcmp(value, "0") == 0 || strcmp(value, "all") == 0 || store_duration(option, field, value, error);
}

#define AT(member) offsetof(Options, member)

static const Option options[] = {
    {"Input", "format", 0, "NAME", "Read as this format, whatever the content suggests", NULL, store_copy,
     AT(load.format)},
    {NULL, "event", 'e', "NAME", "Show this event, or A,B side by side; default: the busiest", NULL, store_text,
     AT(event)},
    {NULL, "target-dir", 0, "DIR", "The cargo target directory of a time-passes log", NULL, store_copy,
     AT(load.target_dir)},
    {NULL, "timings", 0, "FILE", "The cargo-timing.html of a time-passes log", NULL, store_copy, AT(load.timings)},

    {"Selection", "by", 0, "process|pool|thread|none",
     "The top level of the tree; a pool is threads such as worker-*; default: process", NULL, store_top_level,
     AT(query.by)},
    {NULL, "comm", 0, "RE", "Only processes or threads whose name matches", NULL, store_pattern, AT(query.filter.comm)},
    {NULL, "pid", 0, "N", "Only this process", NULL, store_id, AT(query.filter.pid)},
    {NULL, "tid", 0, "N", "Only this thread", NULL, store_id, AT(query.filter.tid)},
    {NULL, "time", 0, "FROM-TO", "Only this span, in seconds from the first sample", NULL, store_time,
     AT(query.filter)},
    {NULL, "focus", 0, "RE", "Only samples that pass through a matching function; also takes module:RE and file:RE",
     NULL, store_focus, AT(query)},
    {NULL, "hide", 0, "RE", "Merge frames that match, as for --focus, into their callers", NULL, store_hide, AT(query)},
    {NULL, "libraries", 0, "fold|show|hide",
     "fold makes a call into a library one row; default: fold when exploring and in the text of hot, otherwise show",
     NULL, store_text, AT(libraries)},
    {NULL, "mine", 0, "RE", "Count functions that match, as for --focus, as your code", NULL, store_mine, AT(query)},
    {NULL, "relative", 0, NULL, "Give percentages of the selection, not of the whole", NULL, store_true,
     AT(query.relative)},
    {NULL, "no-inline", 0, NULL, "Leave out inlined frames", NULL, store_false, AT(query.inlines)},
    {NULL, "no-join", 0, NULL, "Do not join cut stacks to callers from other samples", NULL, store_true,
     AT(load.no_join)},

    {"Symbols", "debug-dir", 0, "DIR", "Also look here for binaries, debug files and PDBs", NULL, store_path,
     AT(load.paths.debug)},
    {NULL, "sysroot", 0, "DIR", "Look for the recorded paths under this root", NULL, store_copy,
     AT(load.paths.sysroot)},
    {NULL, "kallsyms", 0, "FILE", "The recorded kernel's /proc/kallsyms", NULL, store_copy, AT(load.paths.kallsyms)},
    {NULL, "debuginfod", 0, NULL, "Download missing debug files from DEBUGINFOD_URLS", NULL, store_true,
     AT(debuginfod)},
    {NULL, "symbol-server", 0, "URL", "Download missing PDBs from this symbol server", NULL, store_symbol_server,
     AT(symbol_servers)},
    {NULL, "source-map", 0, "FROM=TO", "Look under TO for source files recorded under FROM", NULL, store_source_map,
     AT(load.paths.source_maps)},

    {"Output", "json", 0, NULL, "Print a report as JSON", NULL, store_true, AT(json)},
    {NULL, "limit", 'n', "N", "Print at most N rows or paths; 0 for all", NULL, store_limit, AT(limit)},
    {NULL, "ascii", 0, NULL, "Draw with ASCII only", NULL, store_true, AT(ascii)},
    {NULL, "no-mouse", 0, NULL, "Leave the mouse to the terminal", NULL, store_true, AT(no_mouse)},
    {NULL, "callers", 0, NULL, "Go from each function up to its callers", "hot tree", store_true, AT(bottom_up)},
    {NULL, "threshold", 0, "PERCENT", "Leave out smaller rows; default: 0.5 in text", "tree", store_percent,
     AT(threshold)},
    {NULL, "show", 0, "source|asm|both", "What to list", "annotate", store_text, AT(show)},
    {NULL, "tag", 0, NULL, "Reprint the log with each line's crate in front", "crates", store_true, AT(tag)},
    {NULL, "normalize", 0, NULL, "Compare shares, not absolute weights", "diff", store_true, AT(query.normalize)},
    {NULL, "absolute", 0, NULL, "Compare weights even if the runs took as long", "diff", store_true,
     AT(query.absolute)},
    {NULL, "to", 0, "FORMAT", "The format to write", "export diff", store_text, AT(to)},
    {NULL, "output", 'o', "FILE", "The file to write", "export diff record cargo", store_text, AT(output)},

    {"Recording", "pid", 'p', "PID", "Attach to a running process, or to several: 12,34", "record live", store_pids,
     AT(record.pids)},
    {NULL, "all-cpus", 'a', NULL, "Take the whole machine", "record live", store_true, AT(record.whole_machine)},
    {NULL, "freq", 'F', "HZ", "Samples a second; default: 999", "record live", store_frequency, AT(record.frequency)},
    {NULL, "window", 0, "SECONDS", "Show the last SECONDS, or with 0 everything since the start; default: 10", "live",
     store_window, AT(window)},
    {NULL, "no-waits", 0, NULL, "Record CPU time only", "record live", store_true, AT(record.no_waits)},
    {NULL, "duration", 0, "SECONDS", "Stop after this long", "record", store_duration, AT(duration)},
    {NULL, "repeat", 0, "N", "Run the command N times, in one recording", "record", store_repeats,
     AT(record.command.repeats)},
    {NULL, "cargo", 0, NULL, "Build, and record the program: run, test or bench follows", "record", store_true,
     AT(with_cargo)},
    {NULL, "items", 0, NULL, "Also time each function, constant and derive of the workspace", "cargo", store_true,
     AT(items)},
    {NULL, "perf", 0, NULL, "Record with perf, as --event does", "record", store_true, AT(with_perf)},

    {"Checks, which exit with status 1", "min-named", 0, "PERCENT", "Fail if less than this has a name",
     "symbols hot tree top", store_percent, AT(min_named)},
    {NULL, "fail-above", 0, "PERCENT", "Fail on a regression of more than this", "diff", store_percent, AT(fail_above)},

    {"About perfwalk", "help", 'h', NULL, "Print this help", NULL, store_true, AT(help)},
    {NULL, "keys", 0, NULL, "Print the explorer's keys", NULL, store_true, AT(keys)},
    {NULL, "completion", 0, "bash|zsh|fish", "Print a completion script", NULL, store_text, AT(completion)},
    {NULL, "version", 'V', NULL, "Print the version", NULL, store_true, AT(version)},
};

const Option *option_at(size_t index) {
    return index < COUNT_OF(options) ? &options[index] : NULL;
}

void option_add_choices(const Option *option, StrBuf *out) {
    bool is_format = option->offset == AT(load.format), is_to = option->offset == AT(to);
    StrBuf list = {0};
    if (is_format || is_to)
        formats_list(&list, is_to);
    else if (option->value && strchr(option->value, '|'))
        strbuf_add_text(&list, option->value);
    for (const char *at = strbuf_text(&list); *at; at++)
        if (*at != ',')
            strbuf_add_char(out, *at == '|' ? ' ' : *at);
    strbuf_free(&list);
}

bool option_suits(const Option *option, const char *command) {
    return !option->commands || has_word(option->commands, command);
}
