#include "core/base/fatal.h"
#include "core/base/process.h"
#include "loaders/input/remote.h"
#include "loaders/output.h"
#include "loaders/recorder/cargo/cargo_runs.h"
#include "loaders/recorder/cargo/cargo_wrapper.h"
#include "tui/cli/command_line.h"
#include "tui/cli/command_table.h"
#include "tui/cli/run.h"
#include "tui/cli/usage.h"
#include "tui/explorer/keys.h"

#include <locale.h>
#include <unistd.h>

// Only the character set follows the user's locale: numbers are always read and written with a point.
static void choose_locale(void) {
    if (setlocale(LC_CTYPE, ""))
        return;
    // SSH passes on the client's locale, which the server often does not have.
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    Str wanted = {0};
    for (size_t i = 0; i < COUNT_OF(variables) && !wanted.len; i++)
        wanted = str_from(getenv(variables[i]));
    if (str_ends_nocase(wanted, "utf-8") || str_ends_nocase(wanted, "utf8"))
        setlocale(LC_CTYPE, "C.UTF-8");
}

static int connect_and_run(const Options *options) {
    Error error = {0};
    for (size_t i = 0; i < options->load.files.count; i++)
        if (!remote_connect(options->load.files.items[i], &error))
            return run_fail(&error);
    return options->command->run(options);
}

static int dispatch(const Options *options) {
    if (options->help && *options->command->name)
        usage_print_command(stdout, options->command);
    else if (options->help)
        usage_print_help(stdout);
    else if (options->version)
        puts("perfwalk " PERFWALK_VERSION);
    else if (options->keys)
        keys_print(stdout);
    else if (options->completion)
        usage_print_completion(stdout, options->completion);
    else if (options->default_file && !options->load.diff && access("perf.data", F_OK) != 0)
        return run_fail(&(Error){.file = "perf.data",
                                 .what = "there is no such file here",
                                 .remedy = "name a profile, or make one with: perfwalk record -- COMMAND"});
    else
        return connect_and_run(options);
    return EXIT_DONE;
}

static int finish_standard_output(int status) {
    Output output;
    Error error;
    return output_open(&output, NULL, NULL, &error) && output_commit(&output, &error) ? status : run_fail(&error);
}

int main(int argc, char **argv) {
    process_note_ignored_signals();
    if (cargo_wrapper_requested(argc, argv))
        return cargo_wrapper_main(argc, argv);
    if (cargo_runs_requested(argc, argv))
        return cargo_runs_main(argv);
    fatal_catch_signals();
    choose_locale();
    Options options;
    Error error;
    int status = EXIT_USAGE;
    if (options_parse(&options, argc, argv, &error))
        status = finish_standard_output(dispatch(&options));
    else
        run_fail(&error);
    options_free(&options);
    return status;
}
