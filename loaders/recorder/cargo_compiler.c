#include "loaders/recorder/cargo_compiler.h"

#include "core/base/hash.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define JSON_FLAG "-Ztime-passes-format=json"
// Less than rustc's default, which also counts cache hits and times hashing: a quarter of all events, for nothing.
#define PROFILE_EVENTS "-Zself-profile-events=generic-activity,query-provider,incr-cache-load,args"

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

// Asks the compiler a question, perhaps with a flag. It is true if that succeeds and the answer holds `expected`.
static bool ask(const Words *command, size_t program_words, char *question, char *flag, const char *expected) {
    Words words = words_start(command, program_words);
    vec_push(&words, question);
    vec_push(&words, flag);
    vec_push(&words, NULL);
    ProcessPlan plan = {.arguments = (const char *const *)words.items,
                        .environment = (const char *[]){"RUSTC_BOOTSTRAP=1", NULL},
                        .errors = PROCESS_NULL,
                        .death_signal = SIGKILL};
    StrBuf answer = {0};
    bool confirmed = process_run(&plan, &answer, NULL, NULL) == 0 && str_contains(strbuf_str(&answer), expected);
    strbuf_free(&answer);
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
bool cargo_compiler_start(Process *compiler, const CompilerPlan *plan) {
    char abilities[ABILITIES_SIZE] = {0};
    find_abilities(plan->command, plan->program_words, plan->folder, abilities);
    char *bootstrap = allows_unstable(plan->crate_name, strchr(abilities, IS_NIGHTLY))
                          ? NULL
                          : memory_printf("RUSTC_BOOTSTRAP=%.*s", STR_ARG(plan->crate_name));
    char *profile = plan->profile_folder ? memory_printf("-Zself-profile=%s", plan->profile_folder) : NULL;
    Words words = words_start(plan->command, plan->command->count - 1);
    vec_push(&words, "-Ztime-passes");
    if (strchr(abilities, CAN_JSON))
        vec_push(&words, JSON_FLAG);
    if (profile) {
        vec_push(&words, profile);
        vec_push(&words, plan->optimises ? PROFILE_EVENTS ",llvm" : PROFILE_EVENTS);
        vec_push(&words, "-Zllvm-time-trace");
    }
    if (bootstrap)
        vec_push(&words, "-Zallow-features=");
    vec_push(&words, NULL);
    bool started = process_start(compiler, &(ProcessPlan){.arguments = (const char *const *)words.items,
                                                          .environment = (const char *[]){bootstrap, NULL},
                                                          .output = PROCESS_PIPE,
                                                          .errors = PROCESS_PIPE,
                                                          .death_signal = SIGKILL});
    free(bootstrap);
    free(profile);
    vec_free(&words);
    return started;
}
