#include "tui/cli/usage.h"

#include "core/report/printer.h"
#include "loaders/formats/formats.h"
#include "tui/cli/command_table.h"
#include "tui/cli/option_table.h"

enum {
    HELP_WIDTH = 80,
    COMMAND_COLUMN = 33,
    OPTION_COLUMN = 28
};

static void print_entry(const Printer *printer, StrBuf *label, size_t column, const char *text) {
    if (str_trim(strbuf_str(label)).len + 4 > column) {
        printer_line(printer, "%s", strbuf_text(label));
        strbuf_truncate(label, 0);
    }
    strbuf_repeat(label, ' ', column - label->len);
    printer_paragraph(printer, strbuf_text(label), text);
    strbuf_free(label);
}

static void print_option(const Printer *printer, const Option *option, bool with_commands) {
    StrBuf label = {0}, text = {0};
    strbuf_add_text(&label, "  ");
    if (option->letter)
        strbuf_printf(&label, "-%c, ", option->letter);
    strbuf_printf(&label, "--%s %s", option->name, option->value ? option->value : "");
    strbuf_add_text(&text, option->summary);
    if (option->commands && with_commands)
        strbuf_printf(&text, " (%s)", option->commands);
    print_entry(printer, &label, OPTION_COLUMN, strbuf_text(&text));
    strbuf_free(&text);
}

void usage_print_help(FILE *out) {
    Printer printer = {.out = out, .width = HELP_WIDTH};
    fputs("perfwalk: a profile explorer for the terminal\n\n"
          "Usage: perfwalk [COMMAND] [OPTIONS] [FILE...]\n"
          "FILE is ./perf.data unless given; - is standard input. While exploring, ? helps.\n"
          "perfwalk COMMAND --help tells more about each.\n\nCommands:\n",
          out);
    StrBuf text = {0};
    for (size_t i = 0; command_at(i); i++) {
        strbuf_printf(&text, "  %s%s%s", command_at(i)->name, i ? " " : "", command_at(i)->usage);
        print_entry(&printer, &text, COMMAND_COLUMN, command_at(i)->summary);
    }
    for (size_t i = 0; option_at(i); i++) {
        if (option_at(i)->section)
            fprintf(out, "\n%s:\n", option_at(i)->section);
        print_option(&printer, option_at(i), true);
    }
    fputs("\nFormats, recognised by content; * marks those that export writes:\n", out);
    for (size_t i = 0; formats_at(i); i++) {
        strbuf_printf(&text, "  %s%s", formats_at(i)->name, formats_at(i)->write ? " *" : "");
        print_entry(&printer, &text, OPTION_COLUMN, formats_at(i)->summary);
    }
    fputs("\nExit status: 0 done, 1 unreadable input or a failed check, 2 wrong usage.\n", out);
}

void usage_print_command(FILE *out, const Command *command) {
    Printer printer = {.out = out, .width = HELP_WIDTH};
    fprintf(out, "Usage: perfwalk %s [OPTIONS] %s\n\n", command->name, command->usage);
    printer_paragraph(&printer, "", command->details ? command->details : command->summary);
    StrBuf shared = {0};
    const char *heading = "\nOptions:\n";
    for (size_t i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!option->commands) {
            strbuf_printf(&shared, "%s--%s", shared.len ? " " : "", option->name);
        } else if (option_suits(option, command->name)) {
            fputs(heading, out);
            heading = "";
            print_option(&printer, option, false);
        }
    }
    fputs("\nOptions of all commands, which perfwalk --help describes:\n", out);
    printer_paragraph(&printer, "  ", strbuf_text(&shared));
    strbuf_free(&shared);
}

typedef enum {
    TAKES_NOTHING,
    TAKES_CHOICE,
    TAKES_FILE,
    TAKES_TEXT
} Takes;

// Fills `choices` for TAKES_CHOICE.
static Takes classify(const Option *option, StrBuf *choices) {
    strbuf_truncate(choices, 0);
    option_add_choices(option, choices);
    if (!option->value)
        return TAKES_NOTHING;
    if (choices->len)
        return TAKES_CHOICE;
    return strcmp(option->value, "DIR") == 0 || strcmp(option->value, "FILE") == 0 ? TAKES_FILE : TAKES_TEXT;
}

static void print_command_names(FILE *out) {
    for (size_t i = 1; command_at(i); i++)
        fprintf(out, "%s%s", i > 1 ? " " : "", command_at(i)->name);
}

static void print_bash(FILE *out, StrBuf *choices) {
    fputs("_perfwalk() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n    case ${COMP_WORDS[COMP_CWORD - 1]} in\n",
          out);
    for (size_t i = 0; option_at(i); i++)
        if (classify(option_at(i), choices) == TAKES_CHOICE)
            fprintf(out, "    --%s) words='%s' ;;\n", option_at(i)->name, strbuf_text(choices));
    fputs("    *) if [[ $word == -* ]]; then\n        words='", out);
    for (size_t i = 0; option_at(i); i++)
        fprintf(out, "--%s ", option_at(i)->name);
    fputs("'\n    elif ((COMP_CWORD == 1)); then\n        words='", out);
    print_command_names(out);
    fputs("'\n    fi ;;\n    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "    if ((COMP_CWORD == 1)); then\n"
          "        mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -f -- \"$word\")\n    fi\n}\n"
          "complete -o default -o filenames -F _perfwalk perfwalk\n",
          out);
}

// Summaries hold no character that is special between double quotes.
static void print_zsh(FILE *out, StrBuf *choices) {
    fputs("#compdef perfwalk\n_arguments \\\n", out);
    for (size_t i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        Takes takes = classify(option, choices);
        fprintf(out, "    \"*--%s[%s]", option->name, option->summary);
        if (takes == TAKES_CHOICE)
            fprintf(out, ":value:(%s)", strbuf_text(choices));
        else if (takes != TAKES_NOTHING)
            fprintf(out, ":%s:%s", option->value, takes == TAKES_FILE ? "_files" : " ");
        fputs("\" \\\n", out);
    }
    fputs("    '1: :{_alternative \"commands:command:(", out);
    print_command_names(out);
    fputs(")\" \"files:file:_files\"}' \\\n    '*:file:_files'\n", out);
}

static void print_fish(FILE *out, StrBuf *choices) {
    static const char *const flags[] = {"", " -x", " -r", " -x"};
    for (size_t i = 1; command_at(i); i++)
        fprintf(out, "complete -c perfwalk -n __fish_use_subcommand -a %s -d \"%s\"\n", command_at(i)->name,
                command_at(i)->summary);
    for (size_t i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        Takes takes = classify(option, choices);
        fprintf(out, "complete -c perfwalk -l %s%s -d \"%s\"", option->name, flags[takes], option->summary);
        if (option->letter)
            fprintf(out, " -s %c", option->letter);
        if (takes == TAKES_CHOICE)
            fprintf(out, " -a '%s'", strbuf_text(choices));
        fputc('\n', out);
    }
}

void usage_print_completion(FILE *out, const char *shell) {
    StrBuf choices = {0};
    if (strcmp(shell, "bash") == 0)
        print_bash(out, &choices);
    else if (strcmp(shell, "zsh") == 0)
        print_zsh(out, &choices);
    else
        print_fish(out, &choices);
    strbuf_free(&choices);
}
