#include "loaders/binaries/unwind/instructions.h"

#include "core/base/match.h"

#define ARM_SYSTEM_CALL 0xd4000001u // svc #0

enum {
    X86_LONGEST_CALL = 7,
    X86_EXIT = 60,
    X86_EXIT_GROUP = 231,
    ARM_EXIT = 93,
    ARM_EXIT_GROUP = 94,
    ARM_SIGRETURN = 139,
    LONGEST_START_FUNCTION = 4096,
    THREAD_EXIT_SIZE = 1024, // Enough of pthread_exit to hold its system call.
    EXIT_SIZE = 64,          // Enough of exit to hold its call of _Exit, and of that to hold its system call.
    LONGEST_PROLOGUE = 96,
    SYSTEM_CALL_REACH = 32, // How many bytes after its number is loaded a system call is looked for.
};

static bool is_x86(const Machine *machine) {
    return machine->elf_machine == EM_X86_64;
}

static Str code_at(Binary *binary, uint64_t address, size_t most) {
    Cursor code = binary_code(binary, address);
    size_t size = MIN(cursor_left(&code), most);
    return (Str){(const char *)cursor_take(&code, size), size};
}

static bool code_starts(Str code, Str pattern) {
    return code.ptr && str_equal(str_slice(code, 0, pattern.len), pattern);
}

// aarch64's instructions are little-endian even where its data is not.
static uint32_t arm_word(Str code, size_t index) {
    Cursor bytes = cursor_make(code.ptr, code.len);
    cursor_skip(&bytes, 4 * index);
    return cursor_u32(&bytes);
}

// mov x8, #number
static uint32_t arm_choose_system_call(uint32_t number) {
    return 0xd2800008u | number << 5;
}

// The length of an x86 call, without prefixes, or 0 for other code.
static size_t x86_call_length(Str code) {
    if (code_starts(code, STR("\xe8")))
        return 5;
    if (code.len < 2 || !code_starts(code, STR("\xff")) || (code.ptr[1] & 0x38) != 0x10)
        return 0;
    unsigned mode = (uint8_t)code.ptr[1] >> 6, base = (uint8_t)code.ptr[1] & 7;
    if (mode == 3)
        return 2;
    bool indexed = base == 4;
    if (indexed && code.len > 2)
        base = (uint8_t)code.ptr[2] & 7;
    unsigned before_displacement = indexed ? 3 : 2;
    if (mode == 1)
        return before_displacement + 1;
    return mode == 2 || base == 5 ? before_displacement + 4 : before_displacement;
}

bool instructions_follow_call(const Machine *machine, Binary *binary, uint64_t address) {
    if (!is_x86(machine)) {
        uint32_t word = arm_word(code_at(binary, address - 4, 4), 0);
        return (word & 0xfc000000u) == 0x94000000u || (word & 0xfefff000u) == 0xd63f0000u; // bl; blr and blraa.
    }
    for (size_t length = 2; length <= X86_LONGEST_CALL; length++)
        if (x86_call_length(code_at(binary, address - length, length)) == length)
            return true;
    return false;
}

uint64_t instructions_call_target(Binary *binary, uint64_t address) {
    Str code = code_at(binary, address - 5, 5);
    Cursor bytes = cursor_make(code.ptr, code.len);
    uint8_t opcode = cursor_u8(&bytes);
    int32_t distance = (int32_t)cursor_u32(&bytes);
    return opcode == 0xe8 && !bytes.failed ? address + (uint64_t)(int64_t)distance : 0;
}

uint32_t instructions_locals_size(Binary *binary, uint64_t function, uint64_t until) {
    Str code = code_at(binary, function, MIN(until - function, LONGEST_PROLOGUE));
    for (; code.len; code = str_skip(code, 1)) {
        Cursor operand = cursor_make(code.ptr, code.len);
        cursor_skip(&operand, 3);
        if (code_starts(code, STR("\x48\x83\xec"))) // sub $byte, %rsp
            return cursor_u8(&operand);
        if (code_starts(code, STR("\x48\x81\xec"))) // sub $word, %rsp
            return cursor_u32(&operand);
        if (code_starts(code, STR("\x48\x83\xc4\x80"))) // add $-128, %rsp
            return 128;
    }
    return 0;
}

bool instructions_return_from_signal(const Machine *machine, Binary *binary, uint64_t address) {
    Str code = code_at(binary, address, 16);
    if (!is_x86(machine))
        return arm_word(code, 0) == arm_choose_system_call(ARM_SIGRETURN) && arm_word(code, 1) == ARM_SYSTEM_CALL;
    // mov $15, %rax (or %eax); syscall
    return code_starts(code, STR("\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) || code_starts(code, STR("\xb8\x0f\0\0\0\x0f\x05"));
}

bool instructions_end_context(const Machine *machine, Binary *binary, uint64_t address) {
    Str code = code_at(binary, address, 8);
    // mov %rbx, %rsp; or mov x0, x19 and cbnz x0.
    bool matches = is_x86(machine)
                       ? code_starts(code, STR("\x48\x89\xdc"))
                       : arm_word(code, 0) == 0xaa1303e0u && (arm_word(code, 1) & 0xff00001fu) == 0xb5000000u;
    return matches && !instructions_follow_call(machine, binary, address);
}

static bool exits_here(const Machine *machine, Str code, bool whole_process) {
    if (!is_x86(machine)) {
        bool chosen = arm_word(code, 0) == arm_choose_system_call(whole_process ? ARM_EXIT_GROUP : ARM_EXIT);
        for (size_t i = 1; chosen && i < code.len / 4; i++)
            if (arm_word(code, i) == ARM_SYSTEM_CALL)
                return true;
        return false;
    }
    // mov $number to any 32-bit register, or to %al; syscall
    Cursor bytes = cursor_make(code.ptr, code.len);
    uint8_t opcode = cursor_u8(&bytes);
    uint32_t number = 0;
    if ((opcode & 0xf8) == 0xb8)
        number = cursor_u32(&bytes);
    else if (opcode == 0xb0)
        number = cursor_u8(&bytes);
    return number == (whole_process ? X86_EXIT_GROUP : X86_EXIT) && str_contains(code, "\x0f\x05");
}

static bool exits_within(const Machine *machine, Str code, bool whole_process) {
    for (size_t at = 0; at < code.len; at += is_x86(machine) ? 1 : 4)
        if (exits_here(machine, str_slice(code, at, at + SYSTEM_CALL_REACH), whole_process))
            return true;
    return false;
}

bool instructions_exit_thread(const Machine *machine, Binary *binary, AddressRange function) {
    return function.end - function.start <= LONGEST_START_FUNCTION &&
           exits_within(machine, code_at(binary, function.start, function.end - function.start), false);
}

// The target of a direct call that starts at the address, or 0.
static uint64_t call_at(const Machine *machine, Binary *binary, uint64_t address) {
    if (is_x86(machine))
        return instructions_call_target(binary, address + 5);
    uint32_t word = arm_word(code_at(binary, address, 4), 0);
    int64_t distance = (int64_t)(word & 0x1ffffffu) - (int64_t)(word & 0x2000000u);
    return (word & 0xfc000000u) == 0x94000000u ? address + (uint64_t)(distance * 4) : 0;
}

static bool is_exit_function(const Machine *machine, Binary *binary, uint64_t function) {
    Words names = WORDS("exit", "_exit", "_Exit", "pthread_exit", "__pthread_exit", "thrd_exit");
    Symbol symbol;
    if (binary_symbol_at(binary, function, &symbol))
        return match_any(symbol.name, MATCH_WHOLE, names);
    if (exits_within(machine, code_at(binary, function, THREAD_EXIT_SIZE), false))
        return true;
    for (uint64_t at = 0; at < EXIT_SIZE; at += is_x86(machine) ? 1 : 4) {
        uint64_t callee = call_at(machine, binary, function + at);
        if (callee && exits_within(machine, code_at(binary, callee, EXIT_SIZE), true))
            return true;
    }
    return false;
}

// The length of the instruction that makes a call's result the next call's argument, or 0.
static size_t result_move_length(const Machine *machine, Str code) {
    if (!is_x86(machine))
        return arm_word(code, 0) == 0x93407c00u ? 4 : 0; // sxtw x0, w0
    // mov %eax, %edi; mov %rax, %rdi; movslq %eax, %rdi
    if (str_starts(code, "\x89\xc7"))
        return 2;
    return str_starts(code, "\x48\x89\xc7") || str_starts(code, "\x48\x63\xf8") ? 3 : 0;
}

bool instructions_end_on_return(const Machine *machine, Binary *binary, uint64_t address) {
    enum {
        NEXT_BYTES = 16
    };
    Str code = code_at(binary, address, NEXT_BYTES);
    // ud2 or hlt; brk or udf.
    bool traps = is_x86(machine)
                     ? str_starts(code, "\x0f\x0b") || str_starts(code, "\xf4")
                     : code.len && ((arm_word(code, 0) & 0xffe0001fu) == 0xd4200000u || arm_word(code, 0) >> 16 == 0);
    if (traps || exits_within(machine, code, false) || exits_within(machine, code, true))
        return true;
    size_t move = result_move_length(machine, code);
    uint64_t next = move || !is_x86(machine) ? call_at(machine, binary, address + move) : 0;
    return next && is_exit_function(machine, binary, next);
}

static bool x86_is_frameless(Str code, int32_t *pushed) {
    static const struct {
        const char *bytes;
        int32_t pushed;
    } patterns[] = {
        {"\xf3\x0f\x1e\xfa", 0}, // endbr64
        {"\x55\x48\x89\xe5", 0}, // push %rbp; mov %rsp, %rbp
        {"\x48\x89\xe5", 8},     // mov %rsp, %rbp
        {"\xff\x25", 0},         // jmp *slot(%rip)
        {"\xf2\xff\x25", 0},     // bnd jmp *slot(%rip)
        {"\xc3", 0},             // ret
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        *pushed = patterns[i].pushed;
        if (str_starts(code, patterns[i].bytes))
            return true;
    }
    return false;
}

// A PLT stub is four instructions that end in br x17.
static bool arm_is_frameless(Str code) {
    uint32_t first = arm_word(code, 0);
    if (first == 0xd65f03c0u || (first & 0xffc07fffu) == 0xa9807bfdu) // ret; stp x29, x30, [sp, #-n]!
        return true;
    for (size_t i = 0; i < 4; i++)
        if (arm_word(code, i) == 0xd61f0220u)
            return true;
    return false;
}

bool instructions_are_frameless(const Machine *machine, Binary *binary, uint64_t address, int32_t *pushed) {
    Str code = code_at(binary, address, 16);
    *pushed = 0;
    return is_x86(machine) ? x86_is_frameless(code, pushed) : arm_is_frameless(code);
}
