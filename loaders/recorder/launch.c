#include "loaders/recorder/launch.h"

#include "loaders/binaries/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SCRIPT_BYTES = 16 << 10
};

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *launch_find(Str name) {
    const char *directories = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    Str rest = str_contains(name, "/") ? STR("") : str_from(directories);
    do {
        Str directory = str_cut(&rest, ':');
        char *path = memory_printf("%.*s%s%.*s", STR_ARG(directory), directory.len ? "/" : "", STR_ARG(name));
        if (is_program(path))
            return path;
        free(path);
    } while (rest.len);
    return NULL;
}

bool launch_read_script(const char *path, StrBuf *text) {
    char head[SCRIPT_BYTES];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, head, sizeof head);
    close(fd);
    Str content = {head, length > 0 ? (size_t)length : 0};
    if (!str_eat(&content, "#!"))
        return false;
    strbuf_add(text, content);
    return true;
}

// Words end at spaces and tabs, as for the kernel. A carriage return is part of one.
static Str next_word(Str *line) {
    while (str_eat(line, " ") || str_eat(line, "\t")) {
    }
    size_t end = MIN(str_find_char(*line, ' '), str_find_char(*line, '\t'));
    Str word = str_slice(*line, 0, end);
    *line = str_skip(*line, word.len);
    return word;
}

Str launch_interpreter(Str script) {
    Str line = str_cut(&script, '\n'), first = next_word(&line), word = next_word(&line);
    if (!str_is(str_basename(first), "env"))
        return first;
    while (str_is(word, "-S") || str_contains(word, "="))
        word = next_word(&line);
    return word.len && !str_starts(word, "-") ? word : first;
}

static bool explain_missing(const char *name, Error *error) {
    struct stat status;
    struct statvfs mount;
    bool exists = stat(name, &status) == 0;
    if (!strchr(name, '/'))
        return error_set(error, exists ? "start it with ./ since it is in this directory" : "check its name",
                         "cannot run %s: it is not on PATH", name);
    if (!exists)
        return error_set(error, "check its path", "cannot run %s: %s", name, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(error, "name a program", "cannot run %s: it is %s", name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (statvfs(name, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        return error_set(error, "copy it elsewhere", "cannot run %s: its file system is mounted noexec", name);
    return error_set(error, "make it so with chmod +x, or name its interpreter before it",
                     "cannot run %s: it is not executable", name);
}

static bool check_interpreter(const char *name, Str interpreter, Error *error) {
    char *path = launch_find(interpreter);
    bool found = path || !interpreter.len;
    free(path);
    if (found)
        return true;
    if (str_ends(interpreter, "\r"))
        return error_set(error, "convert its line ends with dos2unix",
                         "cannot run %s: its #! line ends in a carriage return", name);
    return error_set(error, "install that, or correct the line",
                     "cannot run %s: its #! line names %.*s, and there is no such program", name, STR_ARG(interpreter));
}

bool launch_check(const char *name, Error *error) {
    char *path = launch_find(str_from(name));
    if (!path)
        return explain_missing(name, error);
    StrBuf script = {0};
    bool good = true;
    if (launch_read_script(path, &script)) {
        Str rest = strbuf_str(&script), line = str_cut(&rest, '\n');
        good = check_interpreter(name, next_word(&line), error) &&
               check_interpreter(name, launch_interpreter(strbuf_str(&script)), error);
    }
    strbuf_free(&script);
    free(path);
    return good;
}

bool launch_explain(const char *name, int failure, Error *error) {
    char *path = launch_find(str_from(name));
    ElfFile *file = path && failure == ENOENT ? elf_file_open(path) : NULL;
    Cursor section = file ? elf_file_read_named(file, ".interp") : (Cursor){0};
    Str loader = cursor_string(&section);
    if (loader.len)
        error_set(error, "install the C library that it was built for", "cannot run %s: its loader %.*s is missing",
                  name, STR_ARG(loader));
    else
        error_set(error, "check that it runs without perfwalk", "cannot run %s: %s", name, strerror(failure));
    elf_file_close(file);
    free(path);
    return false;
}

bool launch_hold(Process *command, ProcessPlan plan, Error *error) {
    plan.held = true;
    return process_start(command, &plan) || launch_explain(plan.arguments[0], errno, error);
}

bool launch_release(Process *command, const ProcessPlan *plan, Error *error) {
    return !command->pid || process_release(command) || launch_explain(plan->arguments[0], errno, error);
}
