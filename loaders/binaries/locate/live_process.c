#include "loaders/binaries/locate/live_process.h"

#include "loaders/binaries/elf/address_range.h"
#include "loaders/system/procfs.h"
#include "loaders/system/safe_path.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STAT_CODE_START = 26,
    STAT_CODE_END = 27
};

// Reads /proc/PID/stat of a process that had started when the recording ended. One that still grows has no end yet.
static bool read_stat_if_recorded(uint32_t pid, const Identity *identity, StrBuf *stat) {
    if (identity_is_other_host(identity) || identity_is_other_kernel(identity))
        return false;
    bool began_later = identity->recorded_at && procfs_start_time((pid_t)pid) > identity->recorded_at;
    return !began_later && procfs_read((pid_t)pid, "stat", stat);
}

static bool read_maps_if_recorded(uint32_t pid, const Identity *identity, StrBuf *maps) {
    StrBuf stat = {0};
    bool recorded = read_stat_if_recorded(pid, identity, &stat);
    strbuf_free(&stat);
    return recorded && procfs_read((pid_t)pid, "maps", maps);
}

bool live_process_program(uint32_t pid, const Identity *identity, uint64_t address, LiveProgram *program) {
    StrBuf text = {0};
    bool recorded = read_stat_if_recorded(pid, identity, &text);
    program->code_start = procfs_stat_number(&text, STAT_CODE_START);
    uint64_t end = procfs_stat_number(&text, STAT_CODE_END);
    strbuf_free(&text);
    if (!recorded || address < program->code_start || address >= end)
        return false;
    char *link = procfs_path((pid_t)pid, "exe");
    struct stat status;
    ssize_t length = stat(link, &status) == 0 ? readlink(link, program->path, sizeof program->path - 1) : -1;
    free(link);
    if (length <= 0)
        return false;
    program->path[length] = '\0';
    program->inode = status.st_ino;
    return true;
}

// Where the process has changed its root, we see a longer path than the one that was recorded.
static bool maps_module(const ProcMap *mapping, const Identity *identity) {
    Str path = mapping->path;
    (void)str_eat_suffix(&path, " (deleted)");
    return str_ends(path, identity->path) && (!identity->inode || inode_numbers_agree(identity->inode, mapping->inode));
}

static void add_if_mapped(PathList *out, const ProcMap *mapping, char *path) {
    struct stat status;
    if (safe_stat(path, &status) && inode_numbers_agree(status.st_ino, mapping->inode))
        vec_push(out, path);
    else
        free(path);
}

static char *foreign_root(uint32_t pid) {
    char *root = procfs_path((pid_t)pid, "root");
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
    for (ProcMap mapping; out->count == before && procfs_next_map(&rest, &mapping);) {
        if (!maps_module(&mapping, identity))
            continue;
        char *places[PROCFS_MAPPED_PLACES];
        procfs_mapped_places((pid_t)pid, identity->path, mapping.start, mapping.end, places);
        for (size_t i = 0; i < COUNT_OF(places); i++)
            add_if_mapped(out, &mapping, places[i]);
    }
    strbuf_free(&maps);
    return out->count > before ? foreign_root(pid) : NULL;
}

char *live_process_jit_map(uint32_t pid, const Identity *identity, const uint64_t *addresses, size_t count,
                           uid_t *owner) {
    StrBuf maps = {0};
    bool has_code = false;
    Str rest = read_maps_if_recorded(pid, identity, &maps) ? strbuf_str(&maps) : STR("");
    for (ProcMap mapping; !has_code && procfs_next_map(&rest, &mapping);) {
        size_t rank = address_rank(addresses, count, sizeof *addresses, mapping.end - 1);
        has_code = mapping.protection & PROT_EXEC && rank && addresses[rank - 1] >= mapping.start;
    }
    strbuf_free(&maps);
    int64_t user = has_code ? procfs_status((pid_t)pid, "Uid") : -1;
    if (user < 0)
        return NULL;
    *owner = (uid_t)user;
    int64_t inner_pid = procfs_status((pid_t)pid, "NSpid");
    return procfs_path((pid_t)pid, "root/tmp/perf-%" PRId64 ".map", inner_pid > 0 ? inner_pid : pid);
}
