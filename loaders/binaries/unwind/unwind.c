#include "loaders/binaries/unwind/unwind.h"

enum {
    CACHE_SLOTS = 1 << 13,
    MAX_FRAMES = 1 << 13, // A copy holds under 64 KiB, and a frame takes at least a word.
    FRAME_RECORD_SIZE = 16,
};

typedef struct {
    uint64_t address;
    SpaceId space;
    bool returns;
    const UnwindSite *site; // NULL where there is no code.
} CacheSlot;

// The frame that has been reached.
typedef struct {
    SpaceId space, generated;
    StackCopy stack;
    Registers *registers;
    const UnwindSite *site;
    bool returns;     // The program counter is a return address.
    bool sp_is_exact; // On aarch64 a frame record does not tell where its frame ends.
} Walk;

struct Unwinder {
    const Machine *machine;
    const Spaces *spaces;
    Code *code;
    Walk last;             // Where the last run ended. Its registers are gone.
    uint64_t first_record; // The frame pointer at its start,
    uint64_t last_record;  // and at its end.
    CacheSlot cache[CACHE_SLOTS];
};

Unwinder *unwinder_new(const Machine *machine, const Spaces *spaces, Code *code) {
    Unwinder *unwinder = memory_zeroed(1, sizeof *unwinder);
    unwinder->machine = machine;
    unwinder->spaces = spaces;
    unwinder->code = code;
    return unwinder;
}

static const Mapping *find_mapping(const Unwinder *unwinder, SpaceId space, uint64_t address, bool returns) {
    MappingId id = spaces_find(unwinder->spaces, space, address - returns);
    return id == NO_ID ? NULL : spaces_mapping(unwinder->spaces, id);
}

static const UnwindSite *find_site(Unwinder *unwinder, SpaceId space, uint64_t address, bool returns) {
    CacheSlot *slot = &unwinder->cache[hash_u64(address + space) % CACHE_SLOTS];
    if (slot->address != address || slot->space != space || slot->returns != returns) {
        const Mapping *mapping = find_mapping(unwinder, space, address, returns);
        const UnwindSite *site =
            mapping ? code_site(unwinder->code, mapping->module, address + mapping->bias, returns) : NULL;
        *slot = (CacheSlot){address, space, returns, site};
    }
    return slot->site;
}

static bool starts_thread(const Unwinder *unwinder, SpaceId space, const UnwoundFrame *frame) {
    uint64_t address = frame->address + frame->is_caller;
    const Mapping *mapping = find_mapping(unwinder, space, address, frame->is_caller);
    return mapping &&
           code_starts_thread(unwinder->code, mapping->module, address + mapping->bias, frame->is_caller) == ANSWER_YES;
}

static bool takes_return(const Unwinder *unwinder, SpaceId space, uint64_t address) {
    const Mapping *mapping = find_mapping(unwinder, space, address, true);
    return mapping && code_takes_return(unwinder->code, mapping->module, address + mapping->bias) != ANSWER_NO;
}

// In code that keeps no frame pointer the register holds anything, so the result must look like a frame record.
static Outcome follow_frame_pointer(const Unwinder *unwinder, Walk *walk) {
    const Machine *machine = unwinder->machine;
    Registers *registers = walk->registers;
    uint64_t record = registers->value[machine->frame_pointer], outer, address;
    uint64_t stack_pointer = registers->value[machine->stack_pointer];
    if (!registers_know(registers, machine->frame_pointer) || record < stack_pointer || record % 8)
        return OUTCOME_FAILED;
    if (!stack_copy_read(&walk->stack, record, &outer) || !stack_copy_read(&walk->stack, record + 8, &address))
        return record - stack_pointer <= UINT16_MAX ? OUTCOME_NOT_COPIED : OUTCOME_FAILED;
    if (!takes_return(unwinder, walk->space, address & machine->address_mask))
        return OUTCOME_FAILED;
    registers->known = 0;
    registers_set(registers, machine->frame_pointer, outer);
    registers_set(registers, machine->program_counter, address);
    registers_set(registers, machine->stack_pointer, record + FRAME_RECORD_SIZE);
    walk->sp_is_exact = machine->elf_machine == EM_X86_64;
    return OUTCOME_DONE;
}

// The frame pointer points at the slot in which the rule says that it was saved, and that gives the stack pointer.
static bool recover_stack_pointer(const Machine *machine, const Rule *rule, Registers *registers) {
    if (rule->expression || rule->base != machine->stack_pointer)
        return true;
    for (size_t i = 0; i < rule->save_count; i++) {
        const Save *save = &rule->saves[i];
        if (save->target == machine->frame_pointer && save->kind == SAVE_IN_FRAME) {
            uint64_t frame = registers->value[machine->frame_pointer] - (uint64_t)save->offset;
            registers->value[machine->stack_pointer] = frame - (uint64_t)rule->offset;
            return true;
        }
    }
    return false;
}

// What speaks for a slot of the stack being the current function's frame record.
typedef enum {
    RECORD_IMPOSSIBLE,
    RECORD_OF_OTHER_CALL, // It returns from a call of another function, which may have jumped here.
    RECORD_POSSIBLE,
    RECORD_OF_THIS_CALL
} RecordEvidence;

static bool can_return_to(const Unwinder *unwinder, const Walk *walk, uint64_t record, uint64_t *address) {
    return stack_copy_read(&walk->stack, record + 8, address) && takes_return(unwinder, walk->space, *address);
}

static RecordEvidence judge_record(Unwinder *unwinder, const Walk *walk, const Mapping *mapping, uint64_t record) {
    uint64_t address, outer, outer_address;
    if (!can_return_to(unwinder, walk, record, &address) || !stack_copy_read(&walk->stack, record, &outer))
        return RECORD_IMPOSSIBLE;
    // A caller that keeps a frame pointer has its own record further out, if the copy goes that far.
    const Rule *rule = &find_site(unwinder, walk->space, address, true)->rule;
    if (rule->kind == RULE_CALLED && !rule->expression && rule->base == X86_RBP &&
        (outer <= record || (stack_copy_read(&walk->stack, outer + 8, &outer_address) &&
                             !can_return_to(unwinder, walk, outer, &outer_address))))
        return RECORD_IMPOSSIBLE;
    const Mapping *caller = find_mapping(unwinder, walk->space, address, true);
    Answer called =
        code_is_called_from(unwinder->code, mapping->module, walk->registers->value[X86_RIP] + mapping->bias,
                            caller->module, address + caller->bias);
    if (called == ANSWER_YES)
        return RECORD_OF_THIS_CALL;
    return called == ANSWER_NO ? RECORD_OF_OTHER_CALL : RECORD_POSSIBLE;
}

// Of a thread that was read from outside, only the stack pointer and the program counter are known. The prologue says
// where the frame record should be. A frame that has grown since is searched, and there only a record that returns
// from a call of this very function is believed, because the stack is full of old ones.
static void recover_frame_pointer(Unwinder *unwinder, Walk *walk, const Rule *rule) {
    uint64_t address = walk->registers->value[X86_RIP], saved = 0, word;
    const Mapping *mapping = find_mapping(unwinder, walk->space, address, true);
    if (!mapping)
        return;
    for (size_t i = 0; i < rule->save_count; i++)
        if (rule->saves[i].kind == SAVE_IN_FRAME && rule->saves[i].offset < -FRAME_RECORD_SIZE)
            saved = MAX(saved, (uint64_t)(-FRAME_RECORD_SIZE - (int64_t)rule->saves[i].offset));
    uint64_t size = saved + code_locals_size(unwinder->code, mapping->module, address + mapping->bias);
    uint64_t expected = (walk->registers->value[X86_RSP] + size + 15) & ~(uint64_t)15, record = expected;
    RecordEvidence evidence = judge_record(unwinder, walk, mapping, expected);
    for (uint64_t slot = expected + 16; evidence < RECORD_POSSIBLE && stack_copy_read(&walk->stack, slot, &word);
         slot += 16) {
        if (judge_record(unwinder, walk, mapping, slot) == RECORD_OF_THIS_CALL) {
            evidence = RECORD_OF_THIS_CALL;
            record = slot;
        }
    }
    if (evidence != RECORD_IMPOSSIBLE || !stack_copy_read(&walk->stack, expected + 8, &word))
        registers_set(walk->registers, X86_RBP, record);
}

// The information may be wrong, so its result must be a return address.
static bool apply_generated_rule(const Unwinder *unwinder, Walk *walk, uint64_t address) {
    const Machine *machine = unwinder->machine;
    const Mapping *function = find_mapping(unwinder, walk->generated, address, walk->returns);
    if (!function || !function->frames || !walk->sp_is_exact)
        return false;
    const Rule *rule = &code_generated_site(unwinder->code, machine, function, address, walk->returns)->rule;
    Registers caller = *walk->registers;
    if (rule->kind != RULE_CALLED || rule_apply(machine, rule, &walk->stack, &caller) != OUTCOME_DONE ||
        caller.value[machine->stack_pointer] < walk->registers->value[machine->stack_pointer] + walk->returns ||
        !takes_return(unwinder, walk->space, caller.value[machine->program_counter] & machine->address_mask))
        return false;
    *walk->registers = caller;
    return true;
}

// Python calls each function through a trampoline of its own, which on x86-64 takes one word of stack to align it.
// Some versions save the frame pointer in that word, and others leave it alone. The alignment tells whether the word
// has been taken, and a return into the interpreter above it tells that this is a trampoline.
static bool pass_python_trampoline(const Unwinder *unwinder, Walk *walk) {
    Registers *registers = walk->registers;
    uint64_t top = registers->value[X86_RSP], slot = top | 8, address;
    if (unwinder->machine->elf_machine != EM_X86_64 || !stack_copy_read(&walk->stack, slot, &address))
        return false;
    const Mapping *caller = find_mapping(unwinder, walk->space, address, true);
    if (!caller || !code_is_python(unwinder->code, caller->module) || !takes_return(unwinder, walk->space, address))
        return false;
    if (top != slot && registers_know(registers, X86_RBP) && registers->value[X86_RBP] == top)
        stack_copy_read(&walk->stack, top, &registers->value[X86_RBP]);
    registers_set(registers, X86_RIP, address);
    registers_set(registers, X86_RSP, slot + 8);
    return true;
}

static bool leave_generated_code(const Unwinder *unwinder, Walk *walk) {
    uint64_t address = walk->registers->value[unwinder->machine->program_counter] & unwinder->machine->address_mask;
    const Mapping *mapping = find_mapping(unwinder, walk->space, address, walk->returns);
    return mapping && code_is_generated(unwinder->code, mapping->module) &&
           (apply_generated_rule(unwinder, walk, address) || pass_python_trampoline(unwinder, walk));
}

static Outcome step(Unwinder *unwinder, Walk *walk) {
    const Machine *machine = unwinder->machine;
    if (!walk->site || walk->site->rule.kind == RULE_NONE) {
        bool left = leave_generated_code(unwinder, walk);
        walk->returns = true;
        return left ? OUTCOME_DONE : follow_frame_pointer(unwinder, walk);
    }
    const Rule *rule = &walk->site->rule;
    uint64_t before = walk->registers->value[machine->stack_pointer];
    if (!walk->sp_is_exact && !recover_stack_pointer(machine, rule, walk->registers))
        return OUTCOME_FAILED;
    if (!registers_know(walk->registers, X86_RBP) && rule->base == X86_RBP && machine->elf_machine == EM_X86_64)
        recover_frame_pointer(unwinder, walk, rule);
    Outcome outcome = rule_apply(machine, rule, &walk->stack, walk->registers);
    // A function that has made a call takes room on the stack. A signal handler may run on another stack.
    uint64_t after = walk->registers->value[machine->stack_pointer];
    if (outcome == OUTCOME_DONE && rule->kind == RULE_CALLED && after < before + walk->returns)
        return OUTCOME_FAILED;
    walk->returns = rule->kind == RULE_CALLED;
    walk->sp_is_exact = true;
    return outcome;
}

static UnwindEnd walk_frames(Unwinder *unwinder, Walk *walk, UnwoundFrames *frames) {
    const Machine *machine = unwinder->machine;
    const uint64_t *registers = walk->registers->value;
    // Code that makes a stack of its own may end it with a return address of zero.
    bool by_rule = false;
    for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
        uint64_t address = registers[machine->program_counter] & machine->address_mask;
        walk->site = find_site(unwinder, walk->space, address, walk->returns);
        if (depth && !walk->site)
            return !address && by_rule ? UNWOUND_TO_ROOT : UNWOUND_TO_DEAD_END;
        by_rule = depth && walk->site->rule.kind == RULE_CALLED;
        bool is_caller = walk->returns && !(walk->site && walk->site->planted);
        vec_push(frames, (UnwoundFrame){address - is_caller, registers[machine->stack_pointer], is_caller});
        if (walk->site && walk->site->rule.kind == RULE_ROOT)
            return UNWOUND_TO_ROOT;
        Outcome outcome = step(unwinder, walk);
        if (outcome != OUTCOME_DONE)
            return outcome == OUTCOME_NOT_COPIED ? UNWOUND_TO_END_OF_COPY : UNWOUND_TO_DEAD_END;
    }
    return UNWOUND_TO_DEAD_END;
}

UnwindEnd unwinder_run(Unwinder *unwinder, SpaceId space, SpaceId generated, Registers *registers, Cursor stack,
                       UnwoundFrames *frames) {
    StackCopy copy = {registers->value[unwinder->machine->stack_pointer], stack};
    Walk walk = {.space = space, .generated = generated, .stack = copy, .registers = registers, .sp_is_exact = true};
    unsigned frame_pointer = unwinder->machine->frame_pointer;
    unwinder->first_record = registers_know(registers, frame_pointer) ? registers->value[frame_pointer] : 0;
    UnwindEnd end = walk_frames(unwinder, &walk, frames);
    unwinder->last = walk;
    unwinder->last_record = registers->value[frame_pointer];
    // Where the start code has a rule that leads on, only the copy is at fault.
    bool has_rule = walk.site && walk.site->rule.kind != RULE_NONE;
    if (end == UNWOUND_TO_ROOT || (end == UNWOUND_TO_END_OF_COPY && has_rule))
        return end;
    return starts_thread(unwinder, space, &vec_last(frames)) ? UNWOUND_TO_ROOT : end;
}

// The index of the return address in the last unwound frame's own frame record, or `count`. The copy shows the records
// that the kernel passed on its way there, and it must agree with the chain on each.
static size_t place_in_chain(const Unwinder *unwinder, uint64_t stack_pointer, const uint64_t *returns, size_t count) {
    const Walk *walk = &unwinder->last;
    uint64_t record = unwinder->first_record, address;
    size_t index = 0;
    for (; index < count && record < stack_pointer && record >= walk->stack.start; index++)
        if (!stack_copy_read(&walk->stack, record + 8, &address) || address != returns[index] ||
            !stack_copy_read(&walk->stack, record, &record))
            return count;
    // A rule that goes by the stack pointer need not have followed the frame pointer.
    const Rule *rule = &walk->site->rule;
    bool followed = rule->kind == RULE_NONE || rule->base == unwinder->machine->frame_pointer;
    return record && (!followed || record == unwinder->last_record) ? index : count;
}

bool unwinder_follow_chain(Unwinder *unwinder, const uint64_t *returns, size_t count, UnwoundFrames *frames) {
    const UnwindSite *site = unwinder->last.site;
    SpaceId space = unwinder->last.space;
    size_t index = site ? place_in_chain(unwinder, vec_last(frames).stack_pointer, returns, count) : count;
    for (; index < count && site && !site->omits_frame_pointer; index++) {
        uint64_t address = returns[index] & unwinder->machine->address_mask;
        if (!takes_return(unwinder, space, address))
            break;
        site = find_site(unwinder, space, address, true);
        bool is_caller = !(site && site->planted);
        vec_push(frames, (UnwoundFrame){address - is_caller, 0, is_caller});
    }
    return starts_thread(unwinder, space, &vec_last(frames));
}

void unwinder_free(Unwinder *unwinder) {
    free(unwinder);
}
