#include "loaders/output.h"

#include "core/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// The temporary files that a fatal signal must remove. Whoever takes a path out of its slot owns it.
static _Atomic(char *) unfinished[8];

static void remove_unfinished(void) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
        char *path = atomic_exchange(&unfinished[i], NULL);
        if (path)
            unlink(path);
    }
}

static bool replace_unfinished(char *old, char *path) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
        char *expected = old;
        if (atomic_compare_exchange_strong(&unfinished[i], &expected, path))
            return true;
    }
    return false;
}

static bool fail(const Output *output, Error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    error_set(error, is_full ? "make room, or write it elsewhere" : "name a place where you can write",
              "cannot write it: %s", strerror(errno));
    return error_in_file(error, output->path ? output->path : "standard output");
}

static int open_temporary(Output *output, const struct stat *old) {
    static atomic_uint serial;
    fatal_on_exit(remove_unfinished);
    output->temporary = memory_printf("%s.%ld-%u.part", output->path, (long)getpid(), atomic_fetch_add(&serial, 1));
    replace_unfinished(NULL, output->temporary);
    return open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? old->st_mode & 0777 : 0666);
}

static int open_descriptor(Output *output) {
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    if (!exists || S_ISREG(status.st_mode))
        return open_temporary(output, exists ? &status : NULL);
    // A pipe that nobody reads is an error, not a wait.
    int fd = open(output->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    return fd;
}

static void release(Output *output) {
    if (output->temporary && replace_unfinished(output->temporary, NULL))
        free(output->temporary);
    free(output->path);
    *output = (Output){0};
}

bool output_open(Output *output, const char *path, Error *error) {
    *output = (Output){.stream = stdout};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    char *resolved = realpath(path, NULL); // A symbolic link is kept, and its target is replaced.
    output->path = resolved ? resolved : memory_strdup(path);
    int fd = open_descriptor(output);
    output->stream = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (output->stream)
        return true;
    fail(output, error);
    if (fd >= 0)
        close(fd);
    output_abandon(output);
    return false;
}

bool output_commit(Output *output, Error *error) {
    bool good = fflush(output->stream) == 0 && !ferror(output->stream);
    if (good && output->temporary)
        good = fsync(fileno(output->stream)) == 0 && rename(output->temporary, output->path) == 0;
    if (!good) {
        fail(output, error);
        clearerr(output->stream);
        output_abandon(output);
        return false;
    }
    if (output->path)
        fclose(output->stream);
    release(output);
    return true;
}

void output_abandon(Output *output) {
    if (output->path && output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    release(output);
}

bool output_spares(const char *path, char *const *inputs, size_t count, Error *error) {
    struct stat target, input;
    if (!path || stat(path, &target) != 0 || !S_ISREG(target.st_mode))
        return true;
    for (size_t i = 0; i < count; i++) {
        int found = strcmp(inputs[i], "standard input") == 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input);
        if (found == 0 && input.st_dev == target.st_dev && input.st_ino == target.st_ino) {
            error_set(error, "give the output another name", "it is one of the inputs, which are never changed");
            return error_in_file(error, path);
        }
    }
    return true;
}
