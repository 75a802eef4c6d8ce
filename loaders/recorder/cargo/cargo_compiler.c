#include "loaders/recorder/cargo/cargo_compiler.h"

#include "core/base/hash.h"
#include "loaders/recorder/cargo/cargo_call.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define JSON_FLAG "-Ztime-passes-format=json"
// Less than rustc's default, which also counts cache hits and times hashing: a quarter of all events, for nothing.
#define PROFILE_EVENTS "-Zself-profile-events=generic-activity,query-provider,incr-cache-load,args"

enum {
    EXIT_NOT_RUN = 127 // As from a shell.
};

typedef struct {
    bool writes_json, is_nightly;
} Abilities;

void cargo_compiler_exec(const char *const *command) {
    execvp(command[0], (char *const *)command);
    fprintf(stderr, "perfwalk: cannot run %s: %s\n", command[0], strerror(errno));
    _exit(EXIT_NOT_RUN);
}

// Asks the compiler a question, perhaps with a flag. It is true if that succeeds and the answer holds `expected`.
static bool ask(const CompilerPlan *compiler, const char *question, const char *flag, const char *expected) {
    WordList words = {0};
    for (size_t i = 0; i < compiler->program_words; i++)
        vec_push(&words, compiler->command[i]);
    vec_push(&words, question);
    vec_push(&words, flag);
    vec_push(&words, NULL);
    ProcessPlan plan = {.arguments = words.items,
                        .environment = (const char *[]){"RUSTC_BOOTSTRAP=1", NULL},
                        .errors = PROCESS_NULL,
                        .death_signal = SIGKILL};
    StrBuf answer = {0};
    bool confirmed = process_run(&plan, &answer, NULL, NULL) == 0 && str_contains(strbuf_str(&answer), expected);
    strbuf_free(&answer);
    vec_free(&words);
    return confirmed;
}

// The answers are kept as the text of a symbolic link, which other wrappers see whole or not at all. It has a 'j' for
// JSON and an 'n' for nightly, or a dash in their place.
static Abilities find_abilities(const CompilerPlan *plan) {
    uint64_t hash = 0;
    for (size_t i = 0; i < plan->program_words; i++)
        hash = hash_mix(hash, hash_bytes(plan->command[i], strlen(plan->command[i])));
    char *path = memory_printf("%s/compiler-%llx", plan->folder, (unsigned long long)hash);
    char letters[] = "--";
    if (readlink(path, letters, strlen(letters)) <= 0) {
        // Unlike --print, -V answers without looking at other flags.
        if (ask(plan, "--print=sysroot", JSON_FLAG, "\n"))
            letters[0] = 'j';
        if (ask(plan, "-V", NULL, "-nightly") || ask(plan, "-V", NULL, "-dev"))
            letters[1] = 'n';
        if (symlink(letters, path) != 0)
            errno = 0; // Another wrapper was first, or the next one will ask again.
    }
    free(path);
    return (Abilities){.writes_json = letters[0] == 'j', .is_nightly = letters[1] == 'n'};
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
bool cargo_compiler_start(Process *compiler, const CompilerPlan *plan) {
    Abilities abilities = find_abilities(plan);
    char *bootstrap = NULL;
    if (!allows_unstable(plan->crate_name, abilities.is_nightly))
        bootstrap = memory_printf("RUSTC_BOOTSTRAP=%.*s", STR_ARG(plan->crate_name));
    char *profile = plan->profile_folder ? memory_printf("-Zself-profile=%s", plan->profile_folder) : NULL;
    WordList words = {0};
    word_list_add(&words, plan->command);
    vec_push(&words, "-Ztime-passes");
    if (abilities.writes_json)
        vec_push(&words, JSON_FLAG);
    if (profile) {
        vec_push(&words, profile);
        vec_push(&words, plan->optimises ? PROFILE_EVENTS ",llvm" : PROFILE_EVENTS);
        vec_push(&words, "-Zllvm-time-trace");
    }
    if (bootstrap)
        vec_push(&words, "-Zallow-features=");
    vec_push(&words, NULL);
    bool started = process_start(compiler, &(ProcessPlan){.arguments = words.items,
                                                          .environment = (const char *[]){bootstrap, NULL},
                                                          .output = PROCESS_PIPE,
                                                          .errors = PROCESS_PIPE,
                                                          .death_signal = SIGKILL});
    free(bootstrap);
    free(profile);
    vec_free(&words);
    return started;
}
