#include "tui/cli/command_line.h"

#include "tui/cli/command_table.h"
#include "tui/cli/option_table.h"
#include "tui/explorer/controller.h"

#define SEE_HELP "see perfwalk --help"

typedef struct {
    Options *options;
    char **rest; // The arguments still to be read, up to a NULL.
    VEC(const Option *) given;
    bool only_operands; // "--" has been seen.
    bool has_operand;
} Parser;

// A command's own option hides a general one of the same name.
static const Option *find_option(const Command *command, Str name, char letter) {
    const Option *found = NULL;
    for (size_t i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        bool is_named = letter ? option->letter == letter : str_is(name, option->name);
        if (is_named && (!found || option_suits(option, command->name)))
            found = option;
    }
    return found;
}

static bool takes_program(const Command *command) {
    return command->operands == OPERANDS_PROGRAM || command->operands == OPERANDS_TARGET;
}

// Takes --name, --name=VALUE, --name VALUE, -x, -xVALUE and -x VALUE.
static bool parse_option(Parser *parser, const char *argument, Error *error) {
    bool is_long = argument[1] == '-';
    const char *equals = is_long ? strchr(argument, '=') : NULL;
    const char *value = NULL;
    if (equals)
        value = equals + 1;
    else if (!is_long && argument[2])
        value = argument + 2;
    Str name = str_from(argument + 2);
    const Option *option = find_option(parser->options->command, str_cut(&name, '='), is_long ? '\0' : argument[1]);
    if (!option)
        return error_set(error, SEE_HELP, "unknown option %s", argument);
    if (value && !option->value)
        return error_set(error, SEE_HELP, "--%s takes no value", option->name);
    if (!value && option->value) {
        if (!*parser->rest)
            return error_set(error, SEE_HELP, "%s needs a value: %s", argument, option->value);
        value = *parser->rest++;
    }
    vec_push(&parser->given, option);
    return option->store(option, (char *)parser->options + option->offset, value, error);
}

static void take_operand(Parser *parser, const char *argument) {
    Options *options = parser->options;
    const Command *named = parser->has_operand || parser->only_operands ? NULL : command_find(argument);
    parser->has_operand = true;
    if (named)
        options->command = named;
    else if (options->command->operands == OPERANDS_FUNCTION && !options->function)
        options->function = argument;
    else
        path_list_add(&options->load.files, argument);
}

// Options may stand before cargo's command too. Its words begin at the first option that is not ours.
static bool is_for_cargo(const Options *options, const char *argument) {
    if (!options->with_cargo && strcmp(options->command->name, "cargo") != 0)
        return false;
    if (strcmp(argument, "--") == 0)
        return false;
    Str name = str_from(argument + 2);
    char letter = argument[1] == '-' ? '\0' : argument[1];
    const Option *option = find_option(options->command, str_cut(&name, '='), letter);
    return !option || !option_suits(option, options->command->name);
}

static bool parse_arguments(Parser *parser, Error *error) {
    while (*parser->rest) {
        const char *argument = *parser->rest;
        bool is_option = !parser->only_operands && argument[0] == '-' && argument[1];
        if (!is_option && takes_program(parser->options->command))
            break;
        if (is_option && is_for_cargo(parser->options, argument))
            break;
        parser->rest++;
        if (!is_option)
            take_operand(parser, argument);
        else if (strcmp(argument, "--") == 0)
            parser->only_operands = true;
        else if (!parse_option(parser, argument, error))
            return false;
    }
    parser->options->arguments = parser->rest;
    parser->options->record.command.arguments = *parser->rest ? (const char *const *)parser->rest : NULL;
    return true;
}

static bool has_its_operands(const Options *options) {
    size_t files = options->load.files.count;
    switch (options->command->operands) {
    case OPERANDS_FUNCTION:
        return options->function;
    case OPERANDS_PAIR:
        return files <= 2;
    case OPERANDS_ONE:
        return files == 1;
    case OPERANDS_PROGRAM:
        return *options->arguments;
    case OPERANDS_TARGET:
        return *options->arguments || options->record.pids.count || options->record.whole_machine;
    case OPERANDS_FILES:
        break;
    }
    return true;
}

static bool check_usage(const Parser *parser, Error *error) {
    const Options *options = parser->options;
    const Command *command = options->command;
    for (size_t i = 0; i < parser->given.count; i++)
        if (!option_suits(parser->given.items[i], command->name))
            return error_set(error, SEE_HELP, "--%s goes only with: %s", parser->given.items[i]->name,
                             parser->given.items[i]->commands);
    bool has_pids = options->record.pids.count > 0, whole_machine = options->record.whole_machine;
    bool has_two_targets = options->with_cargo ? has_pids || whole_machine : has_pids && whole_machine;
    if (has_two_targets)
        return error_set(error, "give one of them", "-p, -a and --cargo each say what to record");
    if (options->record.command.repeats && !*options->arguments)
        return error_set(error, "name one, as in: perfwalk record --repeat 20 -- ./program",
                         "--repeat needs a command to run");
    size_t from_standard_input = 0;
    for (size_t i = 0; i < options->load.files.count; i++)
        if (strcmp(options->load.files.items[i], "-") == 0)
            from_standard_input++;
    if (from_standard_input > 1)
        return error_set(error, "give - only once", "standard input cannot be read twice");
    return has_its_operands(options) ||
           error_set(error, SEE_HELP, "usage: perfwalk %s %s", command->name, command->usage);
}

bool options_parse(Options *options, int argc, char **argv, Error *error) {
    *options = (Options){.command = command_at(0),
                         .query = query_default(),
                         .window = LIVE_USUAL_WINDOW,
                         .min_named = -1,
                         .fail_above = -1,
                         .threshold = -1};
    Parser parser = {.options = options, .rest = argv + MIN(argc, 1)};
    bool good = parse_arguments(&parser, error);
    if (good && !options->help && !options->version && !options->keys && !options->completion)
        good = check_usage(&parser, error);
    vec_free(&parser.given);
    // Output that is for other programs keeps each unnamed address, so that a PDB can still name it.
    options->query.group_unnamed = !options->json && !options->to && !options->output && !options->function;
    options->query.libraries = options_libraries(options, LIBRARIES_SHOW);
    options->load.diff = options->command->operands == OPERANDS_PAIR;
    options->default_file = options->load.files.count == 0 && !takes_program(options->command);
    if (options->default_file && !options->load.diff)
        path_list_add(&options->load.files, "perf.data");
    return good;
}

void options_free(Options *options) {
    load_options_free(&options->load);
    query_free(&options->query);
    path_list_free(&options->symbol_servers);
    vec_free(&options->record.pids);
}
