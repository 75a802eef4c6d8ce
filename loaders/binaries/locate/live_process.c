#include "loaders/binaries/locate/live_process.h"

#include "loaders/binaries/elf/address_range.h"
#include "loaders/system/system_file.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27
};

// A line of /proc/PID/maps.
typedef struct {
    AddressRange range;
    bool is_code;
    uint64_t inode;
    Str path;
} LiveMapping;

static bool read_process_file(uint32_t pid, const char *name, StrBuf *out) {
    char *path = memory_printf("/proc/%" PRIu32 "/%s", pid, name);
    bool read = system_file_read(path, out);
    free(path);
    return read;
}

// A field of /proc/PID/stat, numbered as in proc(5); or 0. The name, which is the second, may hold spaces and brackets.
static uint64_t stat_field(Str stat, int number) {
    Str rest = str_trim(str_skip(stat, str_find_last_char(stat, ')') + 1));
    for (int field = 3; field < number; field++)
        (void)str_cut(&rest, ' ');
    uint64_t value;
    return str_to_u64(str_cut(&rest, ' '), 10, &value) ? value : 0;
}

// Reads /proc/PID/stat of a process that had started when the recording ended. One that still grows has no end yet.
static bool read_stat_if_recorded(uint32_t pid, const Identity *identity, StrBuf *stat) {
    struct timespec now, uptime;
    if (identity_is_other_host(identity) || identity_is_other_kernel(identity) ||
        !read_process_file(pid, "stat", stat) || clock_gettime(CLOCK_REALTIME, &now) != 0 ||
        clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return false;
    double booted_at = (double)(now.tv_sec - uptime.tv_sec) + (double)(now.tv_nsec - uptime.tv_nsec) / 1e9;
    double since_boot = (double)stat_field(strbuf_str(stat), STAT_START_TIME) / (double)sysconf(_SC_CLK_TCK);
    return !identity->recorded_at || (int64_t)(booted_at + since_boot) <= identity->recorded_at;
}

static bool read_maps_if_recorded(uint32_t pid, const Identity *identity, StrBuf *maps) {
    StrBuf stat = {0};
    bool recorded = read_stat_if_recorded(pid, identity, &stat);
    strbuf_free(&stat);
    return recorded && read_process_file(pid, "maps", maps);
}

bool live_process_program(uint32_t pid, const Identity *identity, uint64_t address, LiveProgram *program) {
    StrBuf text = {0};
    bool recorded = read_stat_if_recorded(pid, identity, &text);
    program->code_start = stat_field(strbuf_str(&text), STAT_CODE_START);
    uint64_t end = stat_field(strbuf_str(&text), STAT_CODE_END);
    strbuf_free(&text);
    if (!recorded || address < program->code_start || address >= end)
        return false;
    char *link = memory_printf("/proc/%" PRIu32 "/exe", pid);
    struct stat status;
    ssize_t length = stat(link, &status) == 0 ? readlink(link, program->path, sizeof program->path - 1) : -1;
    free(link);
    if (length <= 0)
        return false;
    program->path[length] = '\0';
    program->inode = status.st_ino;
    return true;
}

// Takes one line: "START-END r-xp OFFSET MAJOR:MINOR INODE PATH".
static bool next_mapping(Str *maps, LiveMapping *mapping) {
    while (maps->len) {
        Str line = str_cut(maps, '\n');
        if (!str_to_u64(str_cut(&line, '-'), 16, &mapping->range.start) ||
            !str_to_u64(str_cut(&line, ' '), 16, &mapping->range.end))
            continue;
        mapping->is_code = str_contains(str_cut(&line, ' '), "x");
        (void)str_cut(&line, ' ');
        (void)str_cut(&line, ' ');
        if (!str_to_u64(str_cut(&line, ' '), 10, &mapping->inode))
            continue;
        mapping->path = str_trim(line);
        (void)str_eat_suffix(&mapping->path, " (deleted)");
        return true;
    }
    return false;
}

// Where the process has changed its root, we see a longer path than the one that was recorded.
static bool maps_module(const LiveMapping *mapping, const Identity *identity) {
    return str_ends(mapping->path, identity->path) &&
           (!identity->inode || inode_numbers_agree(identity->inode, mapping->inode));
}

static void add_if_mapped(PathList *out, const LiveMapping *mapping, char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && inode_numbers_agree(status.st_ino, mapping->inode))
        vec_push(out, path);
    else
        free(path);
}

static char *foreign_root(uint32_t pid) {
    char *root = memory_printf("/proc/%" PRIu32 "/root", pid);
    struct stat its, ours;
    if (stat(root, &its) == 0 && stat("/", &ours) == 0 && (its.st_dev != ours.st_dev || its.st_ino != ours.st_ino))
        return root;
    free(root);
    return NULL;
}

char *live_process_find_file(uint32_t pid, const Identity *identity, PathList *out) {
    StrBuf maps = {0};
    size_t before = out->count;
    Str rest = read_maps_if_recorded(pid, identity, &maps) ? strbuf_str(&maps) : STR("");
    for (LiveMapping mapping; out->count == before && next_mapping(&rest, &mapping);) {
        if (!maps_module(&mapping, identity))
            continue;
        add_if_mapped(out, &mapping, memory_printf("/proc/%" PRIu32 "/root%s", pid, identity->path));
        add_if_mapped(out, &mapping, memory_printf("/proc/%" PRIu32 "/exe", pid));
        add_if_mapped(out, &mapping,
                      memory_printf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid, mapping.range.start,
                                    mapping.range.end));
    }
    strbuf_free(&maps);
    return out->count > before ? foreign_root(pid) : NULL;
}

// Lines such as "NSpid:\t4711\t1" list a value for each namespace or role. Gives the last.
static uint64_t status_number(Str status, const char *key, uint64_t otherwise) {
    Str rest = str_skip(status, str_find(status, key));
    (void)str_eat(&rest, key);
    Str line = str_cut(&rest, '\n');
    uint64_t number;
    return str_to_u64(str_skip(line, str_find_last_char(line, '\t') + 1), 10, &number) ? number : otherwise;
}

char *live_process_jit_map(uint32_t pid, const Identity *identity, const uint64_t *addresses, size_t count,
                           uid_t *owner) {
    StrBuf maps = {0}, status = {0};
    bool has_code = false;
    Str rest = read_maps_if_recorded(pid, identity, &maps) ? strbuf_str(&maps) : STR("");
    for (LiveMapping mapping; !has_code && next_mapping(&rest, &mapping);) {
        size_t rank = address_rank(addresses, count, sizeof *addresses, mapping.range.end - 1);
        has_code = mapping.is_code && rank && addresses[rank - 1] >= mapping.range.start;
    }
    char *path = NULL;
    if (has_code && read_process_file(pid, "status", &status)) {
        *owner = (uid_t)status_number(strbuf_str(&status), "\nUid:", 0);
        path = memory_printf("/proc/%" PRIu32 "/root/tmp/perf-%" PRIu64 ".map", pid,
                             status_number(strbuf_str(&status), "\nNSpid:", pid));
    }
    strbuf_free(&maps);
    strbuf_free(&status);
    return path;
}
