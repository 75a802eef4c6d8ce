#include "loaders/binaries/locate/live_process.h"

#include "loaders/binaries/elf/address_range.h"
#include "loaders/input/system_file.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

// A line of /proc/PID/maps.
typedef struct {
    AddressRange range;
    uint64_t device, inode;
    Str path;
} LiveMapping;

static bool read_process_file(uint32_t pid, const char *name, StrBuf *out) {
    char *path = memory_printf("/proc/%" PRIu32 "/%s", pid, name);
    bool read = system_file_read(path, out);
    free(path);
    return read;
}

// In seconds since 1970, rounded down; or -1.
static int64_t start_time(uint32_t pid) {
    enum {
        FIELDS_BEFORE_START = 19 // Counted from the one after the name, which may itself hold spaces and brackets.
    };
    StrBuf text = {0};
    uint64_t ticks = 0;
    bool known = read_process_file(pid, "stat", &text);
    Str rest = strbuf_str(&text);
    rest = str_trim(str_skip(rest, str_find_last_char(rest, ')') + 1));
    for (int i = 0; i < FIELDS_BEFORE_START; i++)
        (void)str_cut(&rest, ' ');
    known = known && str_to_u64(str_cut(&rest, ' '), 10, &ticks);
    strbuf_free(&text);
    struct timespec now, uptime;
    if (!known || clock_gettime(CLOCK_REALTIME, &now) != 0 || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return -1;
    double age = (double)uptime.tv_sec + (double)uptime.tv_nsec / 1e9 - (double)ticks / (double)sysconf(_SC_CLK_TCK);
    return (int64_t)((double)now.tv_sec + (double)now.tv_nsec / 1e9 - age);
}

// A recording that is still growing has no end yet.
static bool read_maps_if_recorded(uint32_t pid, const Identity *identity, StrBuf *maps) {
    if (identity_is_other_host(identity) || identity_is_other_kernel(identity))
        return false;
    int64_t started = start_time(pid);
    return started >= 0 && (!identity->recorded_at || started <= identity->recorded_at) &&
           read_process_file(pid, "maps", maps);
}

// "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". Takes lines up to the next that is of code.
static bool next_code_mapping(Str *maps, LiveMapping *mapping) {
    while (maps->len) {
        Str line = str_cut(maps, '\n');
        uint64_t high, low;
        if (!str_to_u64(str_cut(&line, '-'), 16, &mapping->range.start) ||
            !str_to_u64(str_cut(&line, ' '), 16, &mapping->range.end) || !str_contains(str_cut(&line, ' '), "x"))
            continue;
        (void)str_cut(&line, ' ');
        if (!str_to_u64(str_cut(&line, ':'), 16, &high) || !str_to_u64(str_cut(&line, ' '), 16, &low) ||
            !str_to_u64(str_cut(&line, ' '), 10, &mapping->inode))
            continue;
        mapping->device = makedev((unsigned)high, (unsigned)low);
        mapping->path = str_trim(line);
        (void)str_eat_suffix(&mapping->path, " (deleted)");
        return true;
    }
    return false;
}

// Where the process has changed its root, we see a longer path than the one that was recorded.
static bool maps_module(const LiveMapping *mapping, const Identity *identity) {
    return str_ends(mapping->path, identity->path) && (!identity->inode || mapping->inode == identity->inode);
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
    for (LiveMapping mapping; out->count == before && next_code_mapping(&rest, &mapping);) {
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
    for (LiveMapping mapping; !has_code && next_code_mapping(&rest, &mapping);) {
        size_t rank = address_rank(addresses, count, sizeof *addresses, mapping.range.end - 1);
        has_code = rank && addresses[rank - 1] >= mapping.range.start;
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
