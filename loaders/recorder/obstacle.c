#include "loaders/recorder/obstacle.h"

#include "loaders/recorder/events.h"
#include "loaders/system/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

const char *obstacle_sudo(void) {
    return geteuid() == 0 ? "" : "sudo ";
}

static int64_t paranoid_level(void) {
    int64_t level = -1;
    (void)procfs_kernel_setting("perf_event_paranoid", &level);
    return level;
}

// Debian's and Ubuntu's kernels add the levels above 2, and let only CAP_SYS_ADMIN past them.
static const char *needed_capability(void) {
    return paranoid_level() > 2 ? "SYS_ADMIN" : "PERFMON";
}

// The call is refused before the kernel looks at its arguments.
static bool explain_closed_call(int failure, Error *error) {
    char remedy[256];
    snprintf(remedy, sizeof remedy,
             "start the container with --cap-add %s, or record from its host with -p; for a systemd service, add "
             "perf_event_open to SystemCallFilter=",
             needed_capability());
    if (procfs_status(getpid(), "Seccomp") > 0)
        return error_set(error, remedy, "a seccomp filter forbids perf_event_open here, as in most containers");
    if (failure == ENOSYS)
        return error_set(error, "use a kernel built with CONFIG_PERF_EVENTS; sandboxes such as gVisor have none",
                         "this kernel has no perf_event_open");
    return error_set(error, "allow perf_event in its policy, or record as root",
                     "a security module, such as SELinux or AppArmor, forbids perf_event_open");
}

// Root is refused only in a container, which cannot change the sysctl.
static bool explain_sysctl(int64_t level, bool whole_machine, Error *error) {
    int wanted = whole_machine ? 0 : 1;
    char remedy[256];
    if (geteuid() == 0)
        snprintf(remedy, sizeof remedy,
                 "give this container --cap-add %s, or allow it on its host until the next boot: sysctl "
                 "kernel.perf_event_paranoid=%d",
                 needed_capability(), wanted);
    else
        snprintf(remedy, sizeof remedy,
                 "run perfwalk with sudo, or allow it until the next boot: sudo sysctl kernel.perf_event_paranoid=%d",
                 wanted);
    return error_set(error, remedy, "recording %sis forbidden, because kernel.perf_event_paranoid is %" PRId64,
                     whole_machine ? "the whole machine " : "", level);
}

static bool explain_shortage(int failure, Error *error) {
    if (failure == EMFILE || failure == ENFILE)
        return error_set(error, "raise the limit with ulimit -n", "too few file descriptors are left to record with");
    return error_set(error, "try --perf", "the kernel refuses to record: %s", strerror(failure));
}

bool obstacle_to_events(int failure, bool whole_machine, Error *error) {
    // Without an attr, a call that reaches the kernel fails with EFAULT.
    int bare = events_open_one(NULL, 0, -1) < 0 ? errno : 0;
    int64_t level = paranoid_level();
    bool refused = failure == EACCES || failure == EPERM;
    bool is_refused_by_level = bare == EACCES && level > 2;
    if (bare != EFAULT && !is_refused_by_level)
        return explain_closed_call(bare, error);
    if (refused && level > (whole_machine ? 0 : 2))
        return explain_sysctl(level, whole_machine, error);
    if (refused)
        return error_set(error, "allow perf_event in its policy, or record as root",
                         "a security module, such as SELinux or AppArmor, forbids recording");
    return explain_shortage(failure, error);
}

bool obstacle_to_rings(int failure, Error *error) {
    if (failure != EPERM)
        return explain_shortage(failure, error);
    return error_set(error, "end your other recordings, or raise ulimit -l or the sysctl kernel.perf_event_mlock_kb",
                     "you may not lock enough memory for the smallest buffers");
}

bool obstacle_to_process(int failure, pid_t pid, Error *error) {
    int64_t owner = procfs_status(pid, "Uid");
    if (owner < 0 && failure != EACCES)
        return error_set(error, "find it with pgrep NAME; inside a container, use the container's own pids",
                         "there is no process %d", pid);
    if (failure == ESRCH)
        return error_set(error, "name a process that is running", "process %d has ended", pid);
    if (failure != EACCES && failure != EPERM)
        return explain_shortage(failure, error);
    char remedy[128];
    if (geteuid() == 0)
        snprintf(remedy, sizeof remedy, "give this container --cap-add %s --cap-add SYS_PTRACE to attach to %d",
                 needed_capability(), pid);
    else
        snprintf(remedy, sizeof remedy, "run perfwalk with sudo to attach to %d", pid);
    if (owner != getuid())
        return error_set(error, remedy, "process %d belongs to another user", pid);
    return error_set(error, remedy,
                     "process %d is yours but protected: it changed its user or group, has capabilities, or is not "
                     "dumpable",
                     pid);
}

static bool can_open(pid_t pid, int cpu) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = PERF_ATTR_SIZE_VER0, .disabled = 1};
    attr.exclude_kernel = 1;
    int fd = events_open_one(&attr, pid, cpu);
    return fd >= 0 && close(fd) == 0;
}

bool obstacle_check(const pid_t *pids, size_t count, bool whole_machine, Error *error) {
    if (!(whole_machine ? can_open(-1, 0) : can_open(0, -1)))
        return obstacle_to_events(errno, whole_machine, error);
    for (size_t i = 0; i < count; i++)
        if (!can_open(pids[i], -1) && (errno != ESRCH || !procfs_is_alive(pids[i])))
            return obstacle_to_process(errno == ENOENT ? ESRCH : errno, pids[i], error);
    return true;
}
