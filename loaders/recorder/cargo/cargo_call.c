#include "loaders/recorder/cargo/cargo_call.h"

#include "core/base/process.h"

#include <unistd.h>

#define WHITE_SPACE " \t\r\n"
#define LETTERS_WITH_VALUE "pmFjCZ"

enum {
    MOST_ALIASES = 16 // In a chain. Cargo reports one that goes round.
};

// Those of cargo itself and of `run`, whose values must not be taken for the command or the program's first argument.
static const char *const OPTIONS_WITH_VALUE[] = {
    "--bin",           "--color",         "--config",         "--example", "--explain", "--features", "--jobs",
    "--lockfile-path", "--manifest-path", "--message-format", "--package", "--profile", "--target",   "--target-dir"};

// Cargo ignores an alias of such a name, so it need not be asked.
static const char *const BUILT_IN_COMMANDS[] = {"bench", "build", "check", "doc", "install", "run", "rustc", "test"};

// Unless the user defines them otherwise.
static const struct {
    const char *alias, *command;
} SHORT_COMMANDS[] = {{"b", "build"}, {"c", "check"}, {"d", "doc"}, {"r", "run"}, {"t", "test"}};

static bool is_among(const char *word, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0)
            return true;
    return false;
}

void word_list_add(WordList *list, const char *const *words) {
    for (; *words; words++)
        vec_push(list, *words);
}

static void add_all(WordList *words, const WordList *more) {
    for (size_t i = 0; i < more->count; i++)
        vec_push(words, more->items[i]);
}

static const char *take_word(WordList *rest) {
    const char *word = *vec_at(rest, 0);
    vec_drop_first(rest, 1);
    return word;
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

// In joined switches such as -qpNAME, the first letter that takes a value takes the rest of the word, if there is any.
// Returns the word from that letter on, or an empty text.
static Str letter_with_value(const char *option) {
    return str_from(option[1] == '-' ? NULL : strpbrk(option, LETTERS_WITH_VALUE));
}

static bool takes_next_word(const char *option) {
    return letter_with_value(option).len == 1 || is_among(option, OPTIONS_WITH_VALUE, COUNT_OF(OPTIONS_WITH_VALUE));
}

// Takes one option and its value. It goes to `kept`, unless the call has another place for it.
static void take_option(CargoCall *call, WordList *rest, WordList *kept) {
    const char *option = take_word(rest);
    const char *next = NULL;
    if (takes_next_word(option) && rest->count && !str_starts(str_from(rest->items[0]), "--"))
        next = take_word(rest);
    Str attached = str_from(option);
    Str name = str_cut(&attached, '=');
    const char *value = attached.len ? attached.ptr : next;
    if (value && str_is(name, "--profile"))
        call->profile = value;
    if (value && str_is(name, "--manifest-path"))
        call->manifest_path = value;
    Str letter = letter_with_value(option);
    if (str_eat(&letter, "m")) {
        str_eat(&letter, "=");
        call->manifest_path = letter.len ? letter.ptr : next;
    }
    if (value && str_is(name, "--config")) {
        vec_push(&call->configs, value);
    } else if (value && str_is(name, "--target-dir")) {
        call->target_dir = value;
    } else if (value && str_is(name, "--message-format")) {
        vec_push(&call->message_formats, value);
    } else {
        vec_push(kept, option);
        if (next)
            vec_push(kept, next);
    }
}

// Puts the words for which `name` stands in front of the rest. Returns false if it is no alias.
static bool expand_alias(CargoCall *call, const char *name, WordList *rest) {
    if (is_among(name, BUILT_IN_COMMANDS, COUNT_OF(BUILT_IN_COMMANDS)))
        return false;
    WordList expanded = {0};
    json_t *alias = cargo_call_config(call, arena_printf(&call->texts, "alias.%s", name));
    cargo_call_add_setting(call, alias, &expanded);
    json_decref(alias);
    for (size_t i = 0; i < COUNT_OF(SHORT_COMMANDS) && !expanded.count; i++)
        if (strcmp(name, SHORT_COMMANDS[i].alias) == 0)
            vec_push(&expanded, SHORT_COMMANDS[i].command);
    if (!expanded.count)
        return false;
    add_all(&expanded, rest);
    vec_free(rest);
    *rest = expanded;
    return true;
}

// Returns the number of --config values that came before an alias.
static size_t take_command(CargoCall *call, WordList *rest) {
    size_t before_alias = 0;
    for (int aliases = 0; !call->command; aliases++) {
        while (rest->count && is_option(rest->items[0]))
            take_option(call, rest, &call->globals);
        if (!rest->count)
            break;
        const char *name = take_word(rest);
        if (aliases < MOST_ALIASES && expand_alias(call, name, rest))
            before_alias = call->configs.count;
        else
            call->command = name;
    }
    return before_alias;
}

void cargo_call_parse(CargoCall *call, const char *const *words) {
    *call = (CargoCall){0};
    WordList rest = {0};
    word_list_add(&rest, words);
    if (rest.count && rest.items[0][0] == '+')
        vec_push(&call->globals, take_word(&rest));
    size_t before_alias = take_command(call, &rest);
    size_t before_command = call->configs.count;
    while (rest.count && strcmp(rest.items[0], "--") != 0) {
        if (is_option(rest.items[0]))
            take_option(call, &rest, &call->options);
        else if (str_is(str_from(call->command), "run"))
            break;
        else
            vec_push(&call->options, take_word(&rest));
    }
    call->arguments = rest;
    // To cargo, a --config after the command replaces those that stand right before it.
    size_t after_command = call->configs.count - before_command;
    if (after_command) {
        memmove(call->configs.items + before_alias, call->configs.items + before_command,
                after_command * sizeof *call->configs.items);
        call->configs.count = before_alias + after_command;
    }
}

void cargo_call_free(CargoCall *call) {
    vec_free(&call->globals);
    vec_free(&call->options);
    vec_free(&call->configs);
    vec_free(&call->arguments);
    vec_free(&call->message_formats);
    arena_free(&call->texts);
}

bool cargo_call_runs_programs(const CargoCall *call) {
    Str command = str_from(call->command);
    return str_is(command, "run") || str_is(command, "test") || str_is(command, "bench");
}

bool cargo_call_is_built_in(const CargoCall *call) {
    return call->command && is_among(call->command, BUILT_IN_COMMANDS, COUNT_OF(BUILT_IN_COMMANDS));
}

bool cargo_call_has_option(const CargoCall *call, const char *name) {
    for (size_t i = 0; i < call->options.count; i++) {
        Str option = str_from(call->options.items[i]);
        if (str_is(str_cut(&option, '='), name))
            return true;
    }
    return false;
}

static void add_option(WordList *words, const char *name, const char *value) {
    vec_push(words, name);
    vec_push(words, value);
}

static WordList begin_words(const CargoCall *call, const char *command) {
    WordList words = {0};
    vec_push(&words, "cargo");
    add_all(&words, &call->globals);
    vec_push(&words, command);
    for (size_t i = 0; i < call->configs.count; i++)
        add_option(&words, "--config", call->configs.items[i]);
    return words;
}

WordList cargo_call_words(const CargoCall *call) {
    WordList words = begin_words(call, call->command);
    if (call->target_dir)
        add_option(&words, "--target-dir", call->target_dir);
    for (size_t i = 0; i < call->message_formats.count; i++)
        add_option(&words, "--message-format", call->message_formats.items[i]);
    add_all(&words, &call->options);
    add_all(&words, &call->arguments);
    vec_push(&words, NULL);
    return words;
}

// Releases the words. `cargo config` is unstable, and RUSTC_BOOTSTRAP unlocks it for this one process. A question
// compiles nothing, so it needs no wrapper.
static StrBuf ask(WordList *words, bool shows_complaints) {
    vec_push(words, NULL);
    ProcessPlan plan = {words->items, (const char *[]){"RUSTC_BOOTSTRAP=1", "RUSTC_WRAPPER=", NULL},
                        .input = PROCESS_NULL};
    StrBuf answer = {0}, complaints = {0};
    if (process_run(&plan, &answer, &complaints, NULL) != 0 && shows_complaints)
        fputs(strbuf_text(&complaints), stderr);
    strbuf_free(&complaints);
    vec_free(words);
    return answer;
}

static json_t *ask_for_json(WordList *words, bool shows_complaints) {
    StrBuf answer = ask(words, shows_complaints);
    json_t *value = json_loads(strbuf_text(&answer), JSON_DECODE_ANY, NULL);
    strbuf_free(&answer);
    return value;
}

json_t *cargo_call_metadata(const CargoCall *call) {
    WordList words = begin_words(call, "metadata");
    vec_push(&words, "--no-deps");
    vec_push(&words, "--format-version=1");
    if (call->manifest_path)
        add_option(&words, "--manifest-path", call->manifest_path);
    return ask_for_json(&words, true);
}

static WordList config_question(const CargoCall *call, const char *key, const char *form) {
    WordList words = begin_words(call, "config");
    vec_push(&words, "-Zunstable-options");
    add_option(&words, "get", form);
    if (*key)
        vec_push(&words, key);
    return words;
}

json_t *cargo_call_config(const CargoCall *call, const char *key) {
    WordList words = config_question(call, key, "--format=json-value");
    return ask_for_json(&words, !*key);
}

// No command prints a manifest's profiles, but cargo reads any TOML as configuration.
json_t *cargo_call_config_with(const CargoCall *call, const char *manifest) {
    CargoCall with_manifest = *call;
    vec_unshare(&with_manifest.configs);
    vec_push(&with_manifest.configs, manifest);
    WordList words = config_question(&with_manifest, "", "--format=json-value");
    vec_free(&with_manifest.configs);
    return ask_for_json(&words, false);
}

static Str parent_folder(Str path) {
    return str_slice(path, 0, str_find_last_char(path, '/'));
}

// Cargo prints the file that a value comes from as a comment after it. Without a file, the path starts from here.
const char *cargo_call_locate(CargoCall *call, const char *key, const char *program) {
    if (program[0] == '/' || !strchr(program, '/'))
        return program;
    StrBuf answer = {0};
    if (key) {
        WordList words = config_question(call, key, "--show-origin");
        answer = ask(&words, false);
    }
    Str comment = str_skip(strbuf_str(&answer), str_find(strbuf_str(&answer), " # /"));
    char *here = getcwd(NULL, 0);
    Str folder = str_from(here);
    if (str_eat(&comment, " # "))
        folder = parent_folder(parent_folder(str_cut(&comment, '\n')));
    const char *path = arena_printf(&call->texts, "%.*s/%s", STR_ARG(folder), program);
    free(here);
    strbuf_free(&answer);
    return path;
}

void cargo_call_add_setting(CargoCall *call, const json_t *setting, WordList *words) {
    for (size_t i = 0; i < json_array_size(setting); i++)
        vec_push(words, arena_copy(&call->texts, str_from(json_string_value(json_array_get(setting, i)))));
    char *text = arena_copy(&call->texts, str_from(json_string_value(setting))), *rest;
    for (char *word = strtok_r(text, WHITE_SPACE, &rest); word; word = strtok_r(NULL, WHITE_SPACE, &rest))
        vec_push(words, word);
}

const char *cargo_call_quote(CargoCall *call, const char *text) {
    StrBuf escaped = {0};
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == '"' || byte == '\\' || byte == 0x7f)
            strbuf_printf(&escaped, "\\u%04x", byte);
        else
            strbuf_add_char(&escaped, *text);
    }
    const char *quoted = arena_printf(&call->texts, "\"%s\"", strbuf_text(&escaped));
    strbuf_free(&escaped);
    return quoted;
}

// Unless it is set, the build directory follows the target directory. It is then left unset, as an older cargo would
// warn of the key, and a newer one takes braces in it for a template.
void cargo_call_build_in(CargoCall *call, const char *folder) {
    call->target_dir = folder;
    json_t *build_dir = cargo_call_config(call, "build.build-dir");
    if (build_dir)
        vec_push(&call->configs, arena_printf(&call->texts, "build.build-dir=%s", cargo_call_quote(call, folder)));
    json_decref(build_dir);
}
