// What /proc says about running processes. Reading it does not disturb them. Any process may end at any moment, so
// every answer may be "nothing".
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

#include <sys/types.h>

typedef VEC(pid_t) PidList;

// One line of /proc/PID/maps.
typedef struct {
    uint64_t start, end, offset, inode;
    uint32_t major, minor;
    uint32_t protection; // PROT_ bits.
    bool shared;
    Str path; // Empty for anonymous memory.
} ProcMap;

bool pid_list_has(const PidList *list, pid_t pid);

// The path of something in /proc/PID, such as "root/tmp". Released with free().
PRINTF_LIKE(2, 3) char *procfs_path(pid_t pid, const char *format, ...);

// Where the file of a mapping may be reached, each to be released with free(). Only a privileged user may follow the
// last, and only that leads to a deleted library. The caller checks which are the mapped file.
#define PROCFS_MAPPED_PLACES 3
void procfs_mapped_places(pid_t pid, const char *path, uint64_t start, uint64_t end,
                          char *places[PROCFS_MAPPED_PLACES]);

// Replaces the text with the content of /proc/PID/NAME. Sets errno on failure.
bool procfs_read(pid_t pid, const char *name, StrBuf *text);

// Where the link /proc/PID/NAME leads, to be released with free(); or NULL.
char *procfs_link(pid_t pid, const char *name);

// A path by which another process of this user can open our descriptor's file, whatever has become of its name.
// Released with free().
char *procfs_descriptor_path(int fd);

// The last number of a line of /proc/PID/status, such as "Tgid" or "NSpid"; or -1.
int64_t procfs_status(pid_t pid, const char *field);

// Whether a set of signals in /proc/PID/status, such as "SigIgn", has this one.
bool procfs_has_signal(pid_t pid, const char *field, int number);

// The process's name, to be released with free(). It is empty if the process is gone.
char *procfs_name(pid_t pid);

// False once all its threads have ended, even if its parent has not yet waited for it.
bool procfs_is_alive(pid_t pid);

// When it began, in seconds since 1970; or 0.
time_t procfs_start_time(pid_t pid);

// A field of the text of /proc/PID/stat, numbered as in proc(5); or 0.
uint64_t procfs_stat_number(const StrBuf *stat, unsigned field);

// These add to the list.
void procfs_processes(PidList *list);
void procfs_threads(pid_t pid, PidList *list);
void procfs_descendants(pid_t pid, PidList *list);

// Takes the next line from the text of a maps file.
bool procfs_next_map(Str *text, ProcMap *map);

// Our own executable, to be released with free(); or NULL.
char *procfs_own_program(void);

// A number in /proc/sys/kernel, such as "perf_event_paranoid".
bool procfs_kernel_setting(const char *name, int64_t *value);

// Where the kernel's code starts, and the symbol that lies there. 0 if the kernel hides it.
uint64_t procfs_kernel_start(char symbol[static 8]);

// The model of the first processor, to be released with free(); or NULL.
char *procfs_cpu_name(void);
