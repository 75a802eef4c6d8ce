#include "loaders/annotate/machine/objdump.h"

#include "core/base/process.h"

#include <elf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LONGEST_INSTRUCTION = 16
};

typedef struct {
    uint16_t machine;
    const char *triplet; // Debian names a cross objdump, and its package, after it.
    const char *architecture, *option;
    const char *calls, *jumps; // Mnemonics, each between spaces.
} Target;

static const Target targets[] = {
    {EM_X86_64, "x86_64-linux-gnu", "i386:x86-64", "-Mintel", " call ", " jmp "},
    {EM_386, "i686-linux-gnu", "i386", "-Mintel", " call ", " jmp "},
    {EM_AARCH64, "aarch64-linux-gnu", "aarch64", "-EL", " bl blr ", " b br "},
    {EM_ARM, "arm-linux-gnueabihf", "arm", "-Mforce-thumb", " bl blx ", " b b.n b.w bx "},
    {EM_RISCV, "riscv64-linux-gnu", "riscv:rv64", "-EL", " jal jalr ", " j jr "},
    {EM_PPC64, "powerpc64le-linux-gnu", "powerpc:common64", "-EL", " bl bctrl ", " b bctr "},
    {EM_S390, "s390x-linux-gnu", "s390:64-bit", "-EB", " brasl basr ", " j jg br "},
};

static const Target *target_of(uint16_t machine) {
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].machine == machine)
            return &targets[i];
    return NULL;
}

static bool run(const Target *target, const char *program, uint64_t address, int input, Progress *progress,
                StrBuf *out) {
    char start[48];
    snprintf(start, sizeof start, "--adjust-vma=0x%llx", (unsigned long long)address);
    const char *arguments[] = {
        program, "-Dz",        "-b", "binary", "-m", target->architecture, target->option, "--no-show-raw-insn",
        start,   "/dev/stdin", NULL};
    ProcessPlan plan = {.arguments = arguments, .input = PROCESS_FD(input), .errors = PROCESS_NULL};
    strbuf_truncate(out, 0);
    return process_run(&plan, out, NULL, progress) == 0;
}

static bool is_among(Str mnemonic, const char *list) {
    char word[24];
    snprintf(word, sizeof word, " %.*s ", STR_ARG(mnemonic));
    return strstr(list, word);
}

// Without symbols, a target is printed as a bare 0x number, which is the last operand.
static void read_flow(const Target *target, Str text, Instruction *instruction) {
    Str rest = text, mnemonic = str_cut(&rest, ' ');
    bool branches = (str_starts(mnemonic, "b") || str_starts(mnemonic, "j") || str_starts(mnemonic, "cb") ||
                     str_starts(mnemonic, "tb"));
    size_t number = text.len;
    while (number && text.ptr[number - 1] != ' ' && text.ptr[number - 1] != ',')
        number--;
    Str last = str_skip(text, number);
    if (is_among(mnemonic, target->calls))
        instruction->flow = FLOW_CALL;
    else if (is_among(mnemonic, target->jumps))
        instruction->flow = FLOW_JUMP;
    else if (branches && str_starts(last, "0x") && !str_starts(mnemonic, "bt"))
        instruction->flow = FLOW_BRANCH;
    if (instruction->flow != FLOW_NEXT && str_eat(&last, "0x") && !str_to_u64(last, 16, &instruction->target))
        instruction->target = 0;
}

// Columns become single spaces, and a comment is dropped.
static void tidy(Str text, StrBuf *out) {
    strbuf_truncate(out, 0);
    text = str_slice(text, 0, MIN(str_find(text, "//"), str_find(text, " # ")));
    text = str_trim(text);
    for (size_t i = 0; i < text.len; i++) {
        bool blank = text.ptr[i] == ' ' || text.ptr[i] == '\t';
        if (!blank || !str_ends(strbuf_str(out), " "))
            strbuf_add_char(out, blank ? ' ' : text.ptr[i]);
    }
}

// Takes lines off the output up to the next of the form "  4a0:\tTEXT".
static bool next_line(Str *output, uint64_t *address, Str *text) {
    while (output->len) {
        *text = str_cut(output, '\n');
        if (str_to_u64(str_trim(str_cut(text, ':')), 16, address) && str_starts(*text, "\t"))
            return true;
    }
    return false;
}

void objdump_parse(uint16_t machine, Str output, AddressRange range, ObjdumpSink *sink, void *context) {
    const Target *target = target_of(machine);
    StrBuf clean = {0};
    uint64_t address = 0, next = 0;
    Str text = {0}, next_text = {0};
    bool more = target && next_line(&output, &address, &text) && address_range_holds(range, address);
    for (; more; address = next, text = next_text) {
        more = next_line(&output, &next, &next_text) && next > address && next < range.end;
        Instruction instruction = {.address = address,
                                   .length = (uint8_t)MIN((more ? next : range.end) - address, LONGEST_INSTRUCTION),
                                   .memory = {.base = REGISTER_NONE, .index = REGISTER_NONE}};
        tidy(text, &clean);
        read_flow(target, strbuf_str(&clean), &instruction);
        sink(context, &instruction, strbuf_str(&clean));
    }
    strbuf_free(&clean);
}

static bool run_any(const Target *target, Cursor code, uint64_t address, Progress *progress, StrBuf *output) {
    size_t size = cursor_left(&code);
    int input = memfd_create("code", MFD_CLOEXEC);
    if (input < 0)
        return false;
    char *cross = memory_printf("%s-objdump", target->triplet);
    bool done = write(input, cursor_take(&code, size), size) == (ssize_t)size &&
                (run(target, cross, address, input, progress, output) ||
                 run(target, "objdump", address, input, progress, output));
    free(cross);
    close(input);
    return done;
}

bool objdump_disassemble(uint16_t machine, Cursor code, uint64_t address, ObjdumpSink *sink, void *context,
                         Progress *progress, StrBuf *why) {
    const Target *target = target_of(machine);
    if (!target) {
        strbuf_printf(why, "no disassembler is known for its architecture (ELF machine %u)", machine);
        return false;
    }
    if (!cursor_left(&code))
        return true;
    StrBuf output = {0};
    bool done = run_any(target, code, address, progress, &output);
    if (done)
        objdump_parse(machine, strbuf_str(&output), (AddressRange){address, address + cursor_left(&code)}, sink,
                      context);
    else
        strbuf_printf(why, "no objdump for %s could be run; install binutils for it, which provides %s-objdump",
                      target->architecture, target->triplet);
    strbuf_free(&output);
    return done;
}
