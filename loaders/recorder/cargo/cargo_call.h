// What the user asks of cargo: the words, with aliases expanded, and the configuration that cargo finds for them.
// Only the few options that perfwalk must know are read. All are passed on, for cargo to judge.
#pragma once

#include "core/base/arena.h"
#include "core/base/vec.h"

#include <jansson.h>

enum {
    CARGO_FAILED = 101 // Its exit status for any error of its own.
};

typedef VEC(const char *) WordList;

// Adds words that end with NULL, without the NULL.
void word_list_add(WordList *list, const char *const *words);

typedef struct {
    WordList globals;    // The toolchain and the options before the command.
    const char *command; // NULL if there is none.
    WordList options;    // The command's, without --config, --target-dir and --message-format.
    WordList configs;    // The values of --config.
    WordList arguments;  // For the program: from "--" on, or for `run` from the first word that is no option.
    const char *target_dir, *manifest_path, *profile; // Or NULL.
    WordList message_formats;
    Arena texts; // For all that lives as long as the call.
} CargoCall;

// `words` follow "cargo", end with NULL, and must outlive the call.
void cargo_call_parse(CargoCall *call, const char *const *words);
void cargo_call_free(CargoCall *call);

// Whether the command is run, test or bench.
bool cargo_call_runs_programs(const CargoCall *call);

// Whether the command is one of cargo's own that compile. Others read their words in their own way.
bool cargo_call_is_built_in(const CargoCall *call);

// Whether `options` has this long option, with or without a value.
bool cargo_call_has_option(const CargoCall *call, const char *name);

// The command line for the call as it is now, ended by NULL.
WordList cargo_call_words(const CargoCall *call);

// These three ask cargo, and return a new reference or NULL.
// The workspace without its dependencies. Cargo's complaints go to the terminal.
json_t *cargo_call_metadata(const CargoCall *call);
// The value of a dotted key. The empty key gives all that is in files and --config, and shows cargo's complaints.
json_t *cargo_call_config(const CargoCall *call, const char *key);
// All the configuration, merged with a manifest. Older releases fail on one with an array of tables, such as [[bin]].
json_t *cargo_call_config_with(const CargoCall *call, const char *manifest);

// A program that the key names, as cargo would find it: a relative path starts from the folder that holds `.cargo`.
// The key is NULL for a program from the environment.
const char *cargo_call_locate(CargoCall *call, const char *key, const char *program);

// Adds a setting that is an array of words, or a text to be split at white space.
void cargo_call_add_setting(CargoCall *call, const json_t *setting, WordList *words);

// The text in quotes, as a key or value of TOML.
const char *cargo_call_quote(CargoCall *call, const char *text);

// Sends all that the build writes to `folder`, also where the user has a `build.build-dir`.
void cargo_call_build_in(CargoCall *call, const char *folder);
