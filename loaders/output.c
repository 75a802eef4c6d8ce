#include "loaders/output.h"

#include "core/base/bounds.h"
#include "core/base/fatal.h"
#include "loaders/formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40
#define RENAME_IT "give the output another name"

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

static bool fail_to_write(Error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return error_set(error, is_full ? "make room, or write it elsewhere" : "name a place where you can write",
                     "cannot write it: %s", strerror(errno));
}

// What may be replaced

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool lies_within(const char *path, const char *folder) {
    char *whole = realpath(path, NULL), *top = realpath(folder, NULL);
    Str rest = str_from(whole);
    bool within = top && str_eat(&rest, top) && str_starts(rest, "/");
    free(whole);
    free(top);
    return within;
}

typedef struct {
    const char *path;
    struct stat status;
    bool is_input, in_input_folder;
} Existing;

static void compare_with_input(Existing *file, const char *input) {
    struct stat status;
    if (!input || (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status)) != 0)
        return;
    file->is_input |= same_file(&file->status, &status);
    file->in_input_folder |= S_ISDIR(status.st_mode) && lies_within(file->path, input);
}

static void compare_with_inputs(Existing *file, const LoadOptions *inputs) {
    if (!inputs)
        return;
    for (size_t i = 0; i < inputs->files.count; i++)
        compare_with_input(file, inputs->files.items[i]);
    for (size_t i = 0; i < inputs->paths.debug.count; i++)
        compare_with_input(file, inputs->paths.debug.items[i]);
    compare_with_input(file, inputs->paths.kallsyms);
    compare_with_input(file, inputs->timings);
    compare_with_input(file, inputs->target_dir);
}

static bool refuse_input(Error *error) {
    return error_set(error, RENAME_IT, "it is one of the inputs, which are never changed");
}

// No ending at all, or one that people give to profiles.
static bool has_profile_name(const char *path) {
    static const char *const endings[] = {".data",  ".perf", ".folded", ".collapsed", ".stacks", ".svg", ".pb",
                                          ".pb.gz", ".prof", ".pprof",  ".json",      ".jsonl",  ".txt", ".out"};
    Str name = str_basename(str_from(path));
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_ends_nocase(name, endings[i]))
            return true;
    return str_find_char(name, '.') == STR_NOT_FOUND;
}

// An earlier output of the same kind is replaced: any export by an export, a recording by one of its format. A file of
// unknown content is kept as .old if its name could be a profile's. Anything else was not meant.
static bool check_content(Output *output, const Existing *file, const OutputRules *rules, Error *error) {
    Input *input = input_open(file->path, NULL, &(Error){0});
    const Format *found = input ? formats_recognise(input) : NULL, *wanted = formats_find(rules->format);
    bool is_program = input && (str_starts(input_head(input), "\177ELF") || str_starts(input_head(input), "#!"));
    input_close(input);
    bool is_folder = S_ISDIR(file->status.st_mode);
    if (found && wanted && (found == wanted || (found->write && wanted->write)))
        return true;
    if (file->in_input_folder)
        return refuse_input(error);
    output->keep_old = true;
    if (rules->confirmed || (!found && !is_program && !is_folder && has_profile_name(file->path)))
        return true;
    const char *remedy = RENAME_IT ", or remove the file first";
    if (found)
        return error_set(error, remedy, "it holds a profile of another kind (%s), so it is not replaced", found->name);
    return error_set(error, remedy, "it is %s, so it is not replaced", is_program ? "a program" : "no profile");
}

static bool check_replacing(Output *output, const Existing *file, const OutputRules *rules, Error *error) {
    if (file->is_input)
        return refuse_input(error);
    // The mode is asked too, as root may write anything.
    if (!(file->status.st_mode & 0222) || (!rules->keep_old && faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS) != 0))
        return error_set(error, RENAME_IT ", or make the file writable", "it is read-only, so it is not replaced");
    return (S_ISREG(file->status.st_mode) && file->status.st_size == 0) || check_content(output, file, rules, error);
}

// Opening

static bool is_in_proc(const char *path) {
    char *folder = str_copy(path_directory(path));
    struct statfs system;
    bool in_proc = statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    free(folder);
    return in_proc;
}

// A symbolic link is kept, and its target is replaced. A link in /proc stands for a descriptor, and is not followed.
static char *follow_links(const char *path) {
    char *current = memory_strdup(path), target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS && !is_in_proc(current); links++) {
        ssize_t length = readlink(current, target, sizeof target);
        if (length <= 0)
            break;
        char *next = target[0] == '/'
                         ? str_copy((Str){target, (size_t)length})
                         : memory_printf("%.*s/%.*s", STR_ARG(path_directory(current)), (int)length, target);
        free(current);
        current = next;
    }
    return current;
}

// A copy of our own descriptor shares its place in the file with the original.
static int open_in_place(const Existing *file) {
    uint64_t number;
    struct stat own;
    if (is_in_proc(file->path) && str_to_u64(str_basename(str_from(file->path)), 10, &number) && number <= INT_MAX &&
        fstat((int)number, &own) == 0 && same_file(&own, &file->status))
        return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    // A pipe that nobody reads is an error, not a wait.
    int fd = open(file->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

static bool open_stream(Output *output, int fd, Error *error) {
    output->stream = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (output->stream)
        return true;
    fail_to_write(error);
    if (fd >= 0)
        close(fd);
    return false;
}

static bool open_temporary(Output *output, mode_t mode, Error *error) {
    static atomic_uint serial;
    fatal_on_exit(remove_unfinished);
    output->temporary = memory_printf("%s.%ld-%u.part", output->path, (long)getpid(), atomic_fetch_add(&serial, 1));
    replace_unfinished(NULL, output->temporary);
    return open_stream(output, open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), error);
}

static bool inherit_access(const Output *output, const struct stat *old, Error *error) {
    int fd = fileno(output->stream);
    bool same_owners = fchown(fd, old->st_uid, old->st_gid) == 0;
    if (!same_owners && old->st_uid != geteuid())
        return error_set(error, RENAME_IT, "it belongs to another user, who would lose it");
    // What the old group might do is not given to another. Some file systems have no modes, which is no error.
    fchmod(fd, old->st_mode & (same_owners ? 0777 : 0707));
    return true;
}

static bool open_path(Output *output, const OutputRules *rules, Error *error) {
    Existing file = {.path = output->path};
    mode_t new_mode = rules->is_private ? 0600 : 0666;
    if (stat(file.path, &file.status) != 0)
        return errno == ENOENT ? open_temporary(output, new_mode, error) : fail_to_write(error);
    if (S_ISBLK(file.status.st_mode))
        return error_set(error, RENAME_IT, "it is a disk");
    // A recording of `perf record --threads` is a folder.
    bool is_replaceable = S_ISREG(file.status.st_mode) || (S_ISDIR(file.status.st_mode) && rules->keep_old);
    if (is_replaceable)
        compare_with_inputs(&file, rules->inputs);
    if (!is_replaceable || is_in_proc(file.path))
        return file.is_input ? refuse_input(error) : open_stream(output, open_in_place(&file), error);
    if (!check_replacing(output, &file, rules, error))
        return false;
    if (rules->keep_old)
        return open_temporary(output, new_mode, error);
    return open_temporary(output, 0600, error) && inherit_access(output, &file.status, error);
}

bool output_open(Output *output, const char *path, const OutputRules *rules, Error *error) {
    *output = (Output){.stream = stdout};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    *output = (Output){.path = follow_links(path), .keep_old = rules->keep_old};
    if (open_path(output, rules, error))
        return true;
    output_abandon(output);
    return error_in_file(error, path);
}

// Finishing

static void release(Output *output) {
    if (output->path && output->stream)
        fclose(output->stream);
    if (output->temporary && replace_unfinished(output->temporary, NULL))
        free(output->temporary);
    free(output->path);
    output->stream = NULL;
    output->path = output->temporary = NULL;
}

static bool move_old_aside(Output *output) {
    struct stat status;
    if (lstat(output->path, &status) != 0)
        return true;
    snprintf(output->kept, sizeof output->kept, "%s.old", output->path);
    for (unsigned number = 2; lstat(output->kept, &status) == 0; number++)
        snprintf(output->kept, sizeof output->kept, "%s.old.%u", output->path, number);
    return rename(output->path, output->kept) == 0;
}

bool output_commit(Output *output, Error *error) {
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->temporary && fsync(fileno(output->stream)) != 0)) {
        fail_to_write(error);
        error_in_file(error, output->path ? output->path : "standard output");
        clearerr(output->stream);
        output_abandon(output);
        return false;
    }
    bool named = !output->temporary ||
                 ((!output->keep_old || move_old_aside(output)) && rename(output->temporary, output->path) == 0);
    if (!named) {
        error_set(error, "open it under that name", "cannot rename %s to it: %s", output->temporary, strerror(errno));
        error_in_file(error, output->path);
    }
    release(output);
    return named;
}

void output_abandon(Output *output) {
    if (output->temporary)
        unlink(output->temporary);
    release(output);
}

// All but a flame graph spell out each stack from its root, which for deeply nested spans is the square of their depth.
static bool check_size(const Analysis *analysis, const char *format, Error *error) {
    const Shape *shape = analysis->shape;
    uint32_t *depths = memory_zeroed(shape->count, sizeof *depths);
    uint64_t frames = 0;
    for (NodeId node = 1; node < shape->count; node++) {
        depths[node] = depths[shape->parent[node]] + 1;
        frames += analysis->weights.self[node] > 0 ? depths[node] : 0;
    }
    free(depths);
    return frames <= LIMIT_EXPORTED_FRAMES || strcmp(format, "svg") == 0 ||
           error_set(error, "export it as svg, or select a part with --time, --focus or --hide",
                     "this is past a limit of perfwalk's: %s spells out every stack, which here takes %" PRIu64
                     " frames, and the limit is %u",
                     format, frames, LIMIT_EXPORTED_FRAMES);
}

bool output_export(Output *output, Analysis *analysis, const char *path, const OutputRules *rules, Progress *progress,
                   Error *error) {
    if (!check_size(analysis, rules->format, error) || !output_open(output, path, rules, error))
        return false;
    if (formats_find(rules->format)->write(analysis, output->stream, progress, error))
        return output_commit(output, error);
    output_abandon(output);
    return false;
}
