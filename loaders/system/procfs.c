#include "loaders/system/procfs.h"

#include "core/base/clock.h"
#include "loaders/system/system_file.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PATH_BYTES = 128,
    // Fields of /proc/PID/stat, numbered as in proc(5).
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
    STAT_START = 22
};

bool pid_list_has(const PidList *list, pid_t pid) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == pid)
            return true;
    return false;
}

char *procfs_path(pid_t pid, const char *format, ...) {
    StrBuf path = {0};
    strbuf_printf(&path, "/proc/%d/", pid);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&path, format, arguments);
    va_end(arguments);
    return strbuf_take(&path);
}

void procfs_mapped_places(pid_t pid, const char *path, uint64_t start, uint64_t end,
                          char *places[PROCFS_MAPPED_PLACES]) {
    places[0] = procfs_path(pid, "root%s", path);
    places[1] = procfs_path(pid, "exe");
    places[2] = procfs_path(pid, "map_files/%" PRIx64 "-%" PRIx64, start, end);
}

bool procfs_read(pid_t pid, const char *name, StrBuf *text) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    strbuf_truncate(text, 0);
    return system_file_read(path, text);
}

char *procfs_link(pid_t pid, const char *name) {
    char path[PATH_BYTES], target[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? str_copy((Str){target, (size_t)length}) : NULL;
}

// /proc may be that of another pid namespace, where our id is not getpid()'s.
char *procfs_descriptor_path(int fd) {
    char self[PATH_BYTES] = "self";
    ssize_t length = readlink("/proc/self", self, sizeof self - 1);
    if (length > 0)
        self[length] = '\0';
    return memory_printf("/proc/%s/fd/%d", self, fd);
}

static uint64_t number_of(Str text, unsigned base) {
    uint64_t value = 0;
    return str_to_u64(text, base, &value) ? value : 0;
}

static bool read_status(pid_t pid, const char *field, unsigned base, uint64_t *value) {
    StrBuf text = {0};
    bool found = false;
    (void)procfs_read(pid, "status", &text);
    for (Str rest = strbuf_str(&text); rest.len && !found;) {
        Str line = str_cut(&rest, '\n');
        found = str_is(str_cut(&line, ':'), field);
        if (found)
            *value = number_of(str_trim(str_skip(line, str_find_last_char(line, '\t') + 1)), base);
    }
    strbuf_free(&text);
    return found;
}

int64_t procfs_status(pid_t pid, const char *field) {
    uint64_t value = 0;
    return read_status(pid, field, 10, &value) ? (int64_t)value : -1;
}

bool procfs_has_signal(pid_t pid, const char *field, int number) {
    uint64_t set = 0;
    return read_status(pid, field, 16, &set) && (set >> (number - 1) & 1);
}

char *procfs_name(pid_t pid) {
    StrBuf text = {0};
    (void)procfs_read(pid, "comm", &text);
    char *name = str_copy(str_trim(strbuf_str(&text)));
    strbuf_free(&text);
    return name;
}

// The name before the fields may hold spaces and brackets.
static Str stat_field(const StrBuf *stat, unsigned field) {
    Str rest = str_skip(strbuf_str(stat), str_find_last_char(strbuf_str(stat), ')') + 2);
    for (unsigned skipped = STAT_STATE; skipped < field; skipped++)
        str_cut(&rest, ' ');
    return str_cut(&rest, ' ');
}

uint64_t procfs_stat_number(const StrBuf *stat, unsigned field) {
    return number_of(stat_field(stat, field), 10);
}

bool procfs_is_alive(pid_t pid) {
    StrBuf stat = {0};
    bool exists = procfs_read(pid, "stat", &stat);
    bool is_zombie = str_is(stat_field(&stat, STAT_STATE), "Z");
    bool has_other_threads = procfs_stat_number(&stat, STAT_THREADS) > 1;
    strbuf_free(&stat);
    return exists && (!is_zombie || has_other_threads);
}

time_t procfs_start_time(pid_t pid) {
    StrBuf stat = {0};
    bool known = procfs_read(pid, "stat", &stat);
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t after_boot = procfs_stat_number(&stat, STAT_START) * tick;
    strbuf_free(&stat);
    uint64_t booted_at = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return known ? (time_t)((booted_at + after_boot) / SECOND) : 0;
}

static void add_numbered_entries(const char *path, PidList *list) {
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t number = (pid_t)number_of(str_from(entry->d_name), 10);
        if (number)
            vec_push(list, number);
    }
    closedir(directory);
}

void procfs_processes(PidList *list) {
    add_numbered_entries("/proc", list);
}

void procfs_threads(pid_t pid, PidList *list) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    add_numbered_entries(path, list);
}

void procfs_descendants(pid_t pid, PidList *list) {
    PidList all = {0}, parents = {0};
    StrBuf stat = {0};
    procfs_processes(&all);
    for (size_t i = 0; i < all.count; i++) {
        (void)procfs_read(all.items[i], "stat", &stat);
        vec_push(&parents, (pid_t)procfs_stat_number(&stat, STAT_PARENT));
    }
    for (size_t next = list->count;; pid = list->items[next++]) {
        for (size_t i = 0; i < all.count; i++) {
            if (parents.items[i] != pid)
                continue;
            vec_push(list, all.items[i]);
            parents.items[i] = -1;
        }
        if (next == list->count)
            break;
    }
    strbuf_free(&stat);
    vec_free(&parents);
    vec_free(&all);
}

bool procfs_next_map(Str *text, ProcMap *map) {
    if (!text->len)
        return false;
    Str line = str_cut(text, '\n');
    map->start = number_of(str_cut(&line, '-'), 16);
    map->end = number_of(str_cut(&line, ' '), 16);
    Str rights = str_cut(&line, ' ');
    map->protection = PROT_NONE;
    if (str_contains(rights, "r"))
        map->protection |= PROT_READ;
    if (str_contains(rights, "w"))
        map->protection |= PROT_WRITE;
    if (str_contains(rights, "x"))
        map->protection |= PROT_EXEC;
    map->shared = str_contains(rights, "s");
    map->offset = number_of(str_cut(&line, ' '), 16);
    map->major = (uint32_t)number_of(str_cut(&line, ':'), 16);
    map->minor = (uint32_t)number_of(str_cut(&line, ' '), 16);
    map->inode = number_of(str_cut(&line, ' '), 10);
    map->path = str_trim(line);
    return true;
}

char *procfs_own_program(void) {
    return realpath("/proc/self/exe", NULL);
}

bool procfs_kernel_setting(const char *name, int64_t *value) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    return system_file_number(path, value);
}

// The whole list takes the kernel tens of milliseconds to print, and the start of its code comes early.
uint64_t procfs_kernel_start(char symbol[static 8]) {
    FILE *list = fopen("/proc/kallsyms", "re");
    if (!list)
        return 0;
    uint64_t address = 0;
    for (char text[1024]; fgets(text, sizeof text, list);) {
        Str line = str_trim(str_from(text)), number = str_cut(&line, ' '), name = str_skip(line, 2);
        if (!str_is(name, "_text") && !str_is(name, "_stext"))
            continue;
        snprintf(symbol, 8, "%.*s", STR_ARG(name));
        (void)str_to_u64(number, 16, &address);
        break;
    }
    fclose(list);
    return address;
}

// The kernel is slow to print the entries of all processors, so reading stops after the first.
char *procfs_cpu_name(void) {
    FILE *list = fopen("/proc/cpuinfo", "re");
    if (!list)
        return NULL;
    char *name = NULL;
    for (char text[256]; !name && fgets(text, sizeof text, list) && *text != '\n';) {
        Str line = str_from(text);
        if (str_is(str_trim(str_cut(&line, ':')), "model name"))
            name = str_copy(str_trim(line));
    }
    fclose(list);
    return name;
}
