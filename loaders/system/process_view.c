#include "loaders/system/process_view.h"

#include "loaders/system/procfs.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATH_BYTES = 64,
    LEFT_NAMESPACE = -2
};

static bool is_same_file(const struct stat *a, const char *other) {
    struct stat b;
    return stat(other, &b) == 0 && a->st_dev == b.st_dev && a->st_ino == b.st_ino;
}

static bool is_seen_alike(pid_t pid, const char *folder) {
    char *path = memory_printf("/proc/%d/root%s/", pid, folder);
    struct stat theirs;
    bool is_alike = safe_stat(path, &theirs) && is_same_file(&theirs, folder);
    free(path);
    return is_alike;
}

ProcessView process_view_open(pid_t pid, const char *folder) {
    ProcessView view = {pid, .namespace_fd = -1};
    if (is_seen_alike(pid, folder))
        return view;
    view.root = procfs_link(pid, "root");
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
    struct stat theirs;
    if (view.root && stat(path, &theirs) == 0 && !is_same_file(&theirs, "/proc/self/ns/mnt"))
        view.namespace_fd = open(path, O_RDONLY | O_CLOEXEC);
    return view;
}

// Root needs no user namespace. Anyone else may enter only by way of the one that owns the mounts.
static _Noreturn void stay_in_namespace(int namespace_fd, int to_parent) {
    bool entered = setns(namespace_fd, CLONE_NEWNS) == 0;
    if (!entered && setns(ioctl(namespace_fd, NS_GET_USERNS), CLONE_NEWUSER) == 0)
        entered = setns(namespace_fd, CLONE_NEWNS) == 0;
    if (entered && write(to_parent, "", 1) == 1)
        (void)!read(to_parent, &(char){0}, 1);
    _exit(0);
}

// No process is left whose /proc/PID/root leads there, so a child of ours enters the namespace for a moment. The place
// outlives the child, as the namespace is still held.
static bool find_in_namespace(const ProcessView *view, const char *path, SafePlace *place) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    // The child must not run our handlers, which would remove unfinished files.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        stay_in_namespace(view->namespace_fd, ends[1]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    char *root = memory_printf("/proc/%d/root%s", child, view->root);
    bool entered = TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) == 1;
    bool found = entered && safe_find(root, path, place);
    free(root);
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    return found;
}

bool process_view_find(const ProcessView *view, const char *path, SafePlace *place) {
    *place = (SafePlace){.folder = -1};
    if (!view->root)
        return safe_find(NULL, path, place);
    if (view->namespace_fd == -1)
        return safe_find(view->root, path, place);
    if (view->namespace_fd == LEFT_NAMESPACE)
        return false;
    char root[PATH_BYTES];
    snprintf(root, sizeof root, "/proc/%d/root", view->pid);
    if (safe_find(root, path, place))
        return true;
    bool has_ended = access(root, F_OK) != 0;
    return has_ended && find_in_namespace(view, path, place);
}

void process_view_leave(ProcessView *view) {
    if (view->namespace_fd < 0)
        return;
    close(view->namespace_fd);
    view->namespace_fd = LEFT_NAMESPACE;
}

void process_view_free(ProcessView *view) {
    process_view_leave(view);
    free(view->root);
}
