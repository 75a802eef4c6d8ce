#include "loaders/output.h"

#include "core/base/bounds.h"
#include "loaders/formats/formats.h"
#include "loaders/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RENAME_IT "give the output another name"

static bool fail_to_write(Error *error) {
    if (errno == SAFE_FOREIGN)
        return error_set(error, "name another place with -o, or the link's target if you mean that",
                         "%s, so nothing is written there", safe_describe(errno));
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
    if (!input)
        return;
    int result = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status);
    if (result != 0)
        return;
    if (same_file(&file->status, &status))
        file->is_input = true;
    if (S_ISDIR(status.st_mode) && lies_within(file->path, input))
        file->in_input_folder = true;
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

// A pipe that is put in its place meanwhile must not make us wait, so a file is read by its descriptor.
static Input *open_existing(const Output *output, const Existing *file) {
    if (S_ISDIR(file->status.st_mode))
        return input_open(file->path, NULL, &(Error){0});
    int fd = safe_place_open(&output->place, &(struct stat){0});
    if (fd < 0)
        return NULL;
    Input *input = input_open_descriptor(file->path, fd, &(Error){0});
    close(fd);
    return input;
}

// An earlier output of the same kind is replaced: any export by an export, a recording by one of its format. A file of
// unknown content is kept as .old if its name could be a profile's. Anything else is refused, as the name was likely a
// mistake.
static bool check_content(Output *output, const Existing *file, const OutputRules *rules, Error *error) {
    Input *input = open_existing(output, file);
    const Format *found = input ? formats_recognise(input) : NULL, *wanted = formats_find(rules->format);
    bool is_program = input && (str_starts(input_head(input), "\177ELF") || str_starts(input_head(input), "#!"));
    input_close(input);
    bool is_folder = S_ISDIR(file->status.st_mode);
    if (found && wanted && (found == wanted || (found->write && wanted->write)))
        return true;
    if (file->in_input_folder)
        return refuse_input(error);
    output->keep_old = true;
    bool is_unknown = !found && !is_program && !is_folder;
    if (rules->confirmed || (is_unknown && has_profile_name(file->path)))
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
    bool is_read_only = !(file->status.st_mode & 0222);
    bool is_denied = !rules->keep_old && faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS) != 0;
    if (is_read_only || is_denied)
        return error_set(error, RENAME_IT ", or make the file writable", "it is read-only, so it is not replaced");
    return (S_ISREG(file->status.st_mode) && file->status.st_size == 0) || check_content(output, file, rules, error);
}

// Opening

static bool is_sticky(int folder, struct stat *status) {
    return fstat(folder, status) == 0 && status->st_mode & S_ISVTX;
}

// A file that is replaced passes on its owner, and a pipe has a reader: either would hand the output to another user.
static bool check_owner(const Output *output, const struct stat *status, Error *error) {
    struct stat folder;
    bool is_foreign = S_ISFIFO(status->st_mode) && !safe_is_own_user(status->st_uid);
    if (!output->keep_old || is_sticky(output->place.folder, &folder))
        is_foreign |= safe_is_planted(&output->place, status);
    if (!is_foreign || output->place.is_descriptor)
        return true;
    return error_set(error, RENAME_IT, "it belongs to another user, so nothing is written there");
}

// In a sticky folder, such as /tmp, only its owner and root may move what is another user's.
static bool check_old_can_move(const SafePlace *place, Error *error) {
    struct stat folder, status;
    if (geteuid() == 0 || !is_sticky(place->folder, &folder) || folder.st_uid == geteuid())
        return true;
    for (unsigned age = 0;; age++) {
        char *name = new_file_old_name(place->name, age);
        bool exists = fstatat(place->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_stuck = exists && status.st_uid != geteuid();
        if (is_stuck)
            error_set(error, RENAME_IT, "%s belongs to another user, and cannot be moved aside", name);
        free(name);
        if (!exists || is_stuck)
            return !is_stuck;
    }
}

// A copy of our own descriptor shares its place in the file with the original.
static int open_in_place(const SafePlace *place, const Existing *file) {
    uint64_t number;
    struct stat status;
    if (place->is_descriptor && str_to_u64(str_from(place->name), 10, &number) && number <= INT_MAX &&
        fstat((int)number, &status) == 0 && same_file(&status, &file->status))
        return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    // A pipe that nobody reads is an error, not a wait.
    int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = openat(place->folder, place->name, place->is_descriptor ? flags : flags | O_NOFOLLOW);
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 && same_file(&status, &file->status) && fcntl(fd, F_SETFL, O_APPEND) == 0)
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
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
    output->file = new_file_open(output->place.folder, output->place.name, mode);
    if (!output->file)
        return fail_to_write(error);
    output->temporary = procfs_descriptor_path(new_file_descriptor(output->file));
    return open_stream(output, fcntl(new_file_descriptor(output->file), F_DUPFD_CLOEXEC, 0), error);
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
    if (!safe_place_stat(&output->place, &file.status))
        return errno == ENOENT ? open_temporary(output, new_mode, error) : fail_to_write(error);
    if (S_ISBLK(file.status.st_mode))
        return error_set(error, RENAME_IT, "it is a disk");
    if (!check_owner(output, &file.status, error))
        return false;
    // A recording of `perf record --threads` is a folder.
    bool is_replaceable = S_ISREG(file.status.st_mode) || (S_ISDIR(file.status.st_mode) && rules->keep_old);
    if (is_replaceable)
        compare_with_inputs(&file, rules->inputs);
    if (!is_replaceable || output->place.is_descriptor)
        return file.is_input ? refuse_input(error) : open_stream(output, open_in_place(&output->place, &file), error);
    if (!check_replacing(output, &file, rules, error))
        return false;
    if (output->keep_old && !check_old_can_move(&output->place, error))
        return false;
    if (rules->keep_old)
        return open_temporary(output, new_mode, error);
    return open_temporary(output, 0600, error) && inherit_access(output, &file.status, error);
}

bool output_open(Output *output, const char *path, const OutputRules *rules, Error *error) {
    *output = (Output){.stream = stdout};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    *output = (Output){.keep_old = rules->keep_old};
    bool found = safe_find(NULL, path, &output->place) || fail_to_write(error);
    output->path = memory_strdup(output->place.path);
    if (found && open_path(output, rules, error))
        return true;
    output_abandon(output);
    return error_in_file(error, path);
}

// Finishing

void output_add_ending(Output *output, const char *ending) {
    char *path = memory_printf("%s%s", output->path, ending);
    free(output->path);
    output->path = path;
    size_t length = strlen(output->place.name);
    snprintf(output->place.name + length, sizeof output->place.name - length, "%s", ending);
}

static bool give_name(Output *output, Error *error) {
    const char *name = output->place.name;
    bool kept_old = false;
    new_file_keep(output->file);
    bool named =
        output->keep_old ? new_file_succeed(output->file, name, &kept_old) : new_file_replace(output->file, name);
    if (kept_old)
        snprintf(output->kept, sizeof output->kept, "%s.old", output->path);
    if (named)
        return true;
    error_set(error, "open it under that name", "cannot rename %s to it: %s", new_file_part_name(output->file),
              strerror(errno));
    return error_in_file(error, output->path);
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
    bool named = !output->file || give_name(output, error);
    output_abandon(output);
    return named;
}

void output_abandon(Output *output) {
    if (output->path && output->stream)
        fclose(output->stream);
    if (output->path)
        safe_place_close(&output->place);
    new_file_free(output->file);
    free(output->temporary);
    free(output->path);
    output->stream = NULL;
    output->file = NULL;
    output->path = output->temporary = NULL;
}

// All but a flame graph spell out each stack from its root, which for deeply nested spans is the square of their depth.
static bool check_size(const Analysis *analysis, const char *format, Error *error) {
    const Shape *shape = analysis->shape;
    uint32_t *depths = memory_zeroed(shape->count, sizeof *depths);
    uint64_t frames = 0;
    for (NodeId node = 1; node < shape->count; node++) {
        depths[node] = depths[shape->parent[node]] + 1;
        frames += analysis->main.weights.self[node] > 0 ? depths[node] : 0;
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
