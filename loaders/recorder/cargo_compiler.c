#include "loaders/recorder/cargo_compiler.h"

#include "core/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define JSON_FLAG "-Ztime-passes-format=json"

// What a compiler can do, each as a letter.
#define CAN_JSON 'j'
#define IS_NIGHTLY 'n'
#define ABILITIES_SIZE 4

void cargo_compiler_exec(const Words *command) {
    execvp(command->items[0], command->items);
    fprintf(stderr, "perfwalk: cannot run %s: %s\n", command->items[0], strerror(errno));
    _exit(127);
}

static Words words_start(const Words *command, size_t count) {
    Words words = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&words, command->items[i]);
    return words;
}

// All other descriptors are inherited, since cargo's jobserver is among them. `bootstrap` may be NULL.
static bool spawn(Compiler *child, const Words *command, const char *bootstrap) {
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(err, O_CLOEXEC) != 0 || (child->pid = fork()) < 0)
        return false;
    if (child->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(out[1], STDOUT_FILENO);
        dup2(err[1], STDERR_FILENO);
        if (bootstrap)
            setenv("RUSTC_BOOTSTRAP", bootstrap, 1);
        cargo_compiler_exec(command);
    }
    close(out[1]);
    close(err[1]);
    child->out = out[0];
    child->err = err[0];
    return true;
}

// Asks the compiler a question, perhaps with a flag. It is true if that succeeds and the answer holds `expected`.
// What it prints is far less than a pipe holds.
static bool ask(const Words *command, size_t program_words, char *question, char *flag, const char *expected) {
    Words words = words_start(command, program_words);
    vec_push(&words, question);
    vec_push(&words, flag);
    vec_push(&words, NULL);
    Compiler child;
    bool confirmed = false;
    if (spawn(&child, &words, "1")) {
        char text[4096];
        int status = -1;
        waitpid(child.pid, &status, 0);
        ssize_t length = read(child.out, text, sizeof text);
        confirmed = status == 0 && length > 0 && str_contains((Str){text, (size_t)length}, expected);
        close(child.out);
        close(child.err);
    }
    vec_free(&words);
    return confirmed;
}

// The answer is kept as the text of a symbolic link, which other wrappers see whole or not at all.
static void find_abilities(const Words *command, size_t program_words, const char *folder, char *abilities) {
    uint64_t hash = 0;
    for (size_t i = 0; i < program_words; i++)
        hash = hash_mix(hash, hash_bytes(command->items[i], strlen(command->items[i])));
    char *path = memory_printf("%s/compiler-%llx", folder, (unsigned long long)hash);
    if (readlink(path, abilities, ABILITIES_SIZE - 1) <= 0) {
        // Unlike --print, -V answers without looking at other flags.
        bool json = ask(command, program_words, "--print=sysroot", JSON_FLAG, "\n");
        bool nightly =
            ask(command, program_words, "-V", NULL, "-nightly") || ask(command, program_words, "-V", NULL, "-dev");
        abilities[0] = json ? CAN_JSON : '-';
        abilities[1] = nightly ? IS_NIGHTLY : '-';
        if (symlink(abilities, path) != 0)
            errno = 0; // Another wrapper was first, or the next one will ask again.
    }
    free(path);
}

static bool allows_unstable(Str crate_name, bool nightly) {
    Str allowed = str_from(getenv("RUSTC_BOOTSTRAP"));
    if (str_is(allowed, "1") || str_is(allowed, "-1"))
        return str_is(allowed, "1");
    while (allowed.len)
        if (str_equal(str_cut(&allowed, ','), crate_name))
            return true;
    return nightly;
}

// RUSTC_BOOTSTRAP=CRATE unlocks -Z flags for this one process. It would also let the crate use #![feature], which
// -Zallow-features= forbids again, so that a stable compiler accepts the same code as ever.
bool cargo_compiler_start(Compiler *compiler, const Words *command, size_t program_words, Str crate_name,
                          const char *folder) {
    char abilities[ABILITIES_SIZE] = {0};
    find_abilities(command, program_words, folder, abilities);
    char *bootstrap = allows_unstable(crate_name, strchr(abilities, IS_NIGHTLY)) ? NULL : str_copy(crate_name);
    Words words = words_start(command, command->count - 1);
    vec_push(&words, "-Ztime-passes");
    if (strchr(abilities, CAN_JSON))
        vec_push(&words, JSON_FLAG);
    if (bootstrap)
        vec_push(&words, "-Zallow-features=");
    vec_push(&words, NULL);
    bool started = spawn(compiler, &words, bootstrap);
    free(bootstrap);
    vec_free(&words);
    return started;
}
