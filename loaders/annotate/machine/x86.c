#include "loaders/annotate/machine/x86.h"

bool x86_available(void) {
    return HAVE_ZYDIS;
}

#if HAVE_ZYDIS

#include <Zydis/Zydis.h>

typedef struct {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static bool decode_one(Cursor code, Decoded *decoded) {
    size_t left = cursor_left(&code);
    const uint8_t *bytes = cursor_take(&code, left);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return bytes && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, left, &decoded->head, decoded->operands));
}

static uint8_t register_number(ZydisRegister name) {
    static const uint8_t dwarf_numbers[REGISTER_COUNT] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (name == ZYDIS_REGISTER_NONE)
        return REGISTER_NONE;
    if (name == ZYDIS_REGISTER_RIP)
        return REGISTER_IP;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return general ? dwarf_numbers[whole - ZYDIS_REGISTER_RAX] : REGISTER_OTHER;
}

static bool is_vector(const ZydisDecodedOperand *operand) {
    ZydisRegisterClass kind = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? ZydisRegisterGetClass(operand->reg.value)
                                                                           : ZYDIS_REGCLASS_INVALID;
    return kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
}

static Flow flow_of(const ZydisDecodedInstruction *head) {
    if (head->mnemonic == ZYDIS_MNEMONIC_UD2 || head->mnemonic == ZYDIS_MNEMONIC_INT3 ||
        head->mnemonic == ZYDIS_MNEMONIC_HLT)
        return FLOW_STOP;
    switch (head->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

static Operation operation_of(const ZydisDecodedInstruction *head) {
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_CDQE: // Widening leaves a number what it was.
        return OPERATION_NOTHING;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        return OPERATION_MOVE;
    case ZYDIS_MNEMONIC_XCHG:
        return OPERATION_EXCHANGE;
    case ZYDIS_MNEMONIC_LEA:
        return OPERATION_ADDRESS;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
        return OPERATION_ADD;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_DEC:
        return OPERATION_SUBTRACT;
    case ZYDIS_MNEMONIC_NOT:
        return OPERATION_INVERT;
    case ZYDIS_MNEMONIC_AND:
        return OPERATION_AND;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return OPERATION_COMPARE;
    case ZYDIS_MNEMONIC_PUSH:
        return OPERATION_PUSH;
    case ZYDIS_MNEMONIC_POP:
        return OPERATION_POP;
    case ZYDIS_MNEMONIC_LEAVE:
        return OPERATION_LEAVE;
    default:
        return head->meta.category == ZYDIS_CATEGORY_CMOV ? OPERATION_MOVE_IF : OPERATION_OTHER;
    }
}

static Operand immediate(int64_t value) {
    return (Operand){.kind = OPERAND_IMMEDIATE, .size = 8, .value = value};
}

static Operand operand_at(const Decoded *decoded, size_t position) {
    if (position >= decoded->head.operand_count_visible)
        return (Operand){0};
    const ZydisDecodedOperand *operand = &decoded->operands[position];
    uint16_t size = operand->size / 8;
    if (is_vector(operand))
        return (Operand){
            .kind = OPERAND_VECTOR, .number = (uint8_t)ZydisRegisterGetId(operand->reg.value), .size = size};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (Operand){.kind = OPERAND_REGISTER, .number = register_number(operand->reg.value), .size = size};
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return (Operand){.kind = OPERAND_MEMORY, .size = size};
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? immediate(operand->imm.value.s) : (Operand){0};
}

static void set_multiply(Instruction *instruction, Operand source, int64_t factor) {
    instruction->operation = OPERATION_MULTIPLY;
    instruction->source = source;
    instruction->factor = factor;
}

// How many words an instruction copies whole to or from a vector register. One with a mask has a third operand.
static int64_t words_moved(const Decoded *decoded) {
    if (decoded->head.operand_count_visible != 2 || decoded->operands[0].size > VECTOR_WORDS * WORD * 8)
        return 0;
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVQ:
        return 1;
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVDQA:
        return VECTOR_WORDS;
    default:
        return 0;
    }
}

// Compilers have many spellings for a few operations.
static void reduce_idioms(const Decoded *decoded, Instruction *instruction) {
    ZydisMnemonic mnemonic = decoded->head.mnemonic;
    Operand first = instruction->destination, second = instruction->source, third = operand_at(decoded, 2);
    bool same = first.kind == OPERAND_REGISTER && second.kind == OPERAND_REGISTER && first.number == second.number;
    if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC) {
        instruction->source = immediate(1);
    } else if (mnemonic == ZYDIS_MNEMONIC_NEG) {
        set_multiply(instruction, first, -1);
    } else if (mnemonic == ZYDIS_MNEMONIC_SHL && second.kind == OPERAND_IMMEDIATE && (uint64_t)second.value < 32) {
        set_multiply(instruction, first, (int64_t)1 << second.value);
    } else if (mnemonic == ZYDIS_MNEMONIC_IMUL && third.kind == OPERAND_IMMEDIATE) {
        set_multiply(instruction, second, third.value);
    } else if (mnemonic == ZYDIS_MNEMONIC_XOR && same) {
        instruction->operation = OPERATION_MOVE;
        instruction->source = immediate(0);
    } else if (words_moved(decoded)) {
        instruction->operation = OPERATION_MOVE_WORDS;
        instruction->factor = words_moved(decoded);
    }
}

static void read_memory_operand(const ZydisDecodedOperand *operand, Instruction *instruction) {
    bool touches = operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && instruction->operation != OPERATION_NOTHING;
    MemoryOperand *memory = &instruction->memory;
    *memory = (MemoryOperand){.displacement = operand->mem.disp.value,
                              .base = register_number(operand->mem.base),
                              .index = register_number(operand->mem.index),
                              .scale = operand->mem.scale,
                              .thread_local = operand->mem.segment == ZYDIS_REGISTER_FS ||
                                              operand->mem.segment == ZYDIS_REGISTER_GS,
                              .reads = touches && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ),
                              .writes = touches && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE),
                              .size = operand->size / 8};
    if (memory->base == REGISTER_IP)
        memory->displacement = (int64_t)((uint64_t)memory->displacement + instruction->address + instruction->length);
}

static void read_effects(const Decoded *decoded, Instruction *instruction) {
    bool is_string = decoded->head.meta.category == ZYDIS_CATEGORY_STRINGOP;
    for (size_t i = 0; i < decoded->head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            uint8_t number = register_number(operand->reg.value);
            instruction->written |= (uint16_t)(number < REGISTER_COUNT ? 1u << number : 0);
            instruction->vectors_written |= is_vector(operand) ? 1u << ZydisRegisterGetId(operand->reg.value) : 0;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
            instruction->target = instruction->address + instruction->length + operand->imm.value.u;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !instruction_accesses_memory(instruction)) {
            // The hidden operand of a push or a call is the stack. That of a string instruction is its data.
            if (is_string || operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
                read_memory_operand(operand, instruction);
        }
    }
}

void x86_decode(Cursor code, uint64_t address, Instructions *out) {
    while (cursor_left(&code)) {
        Instruction instruction = {.address = address,
                                   .length = 1,
                                   .flow = FLOW_STOP,
                                   .memory = {.base = REGISTER_NONE, .index = REGISTER_NONE}};
        Decoded decoded;
        if (decode_one(code, &decoded)) {
            instruction.length = decoded.head.length;
            instruction.flow = flow_of(&decoded.head);
            instruction.operation = operation_of(&decoded.head);
            instruction.destination = operand_at(&decoded, 0);
            instruction.source = operand_at(&decoded, 1);
            reduce_idioms(&decoded, &instruction);
            read_effects(&decoded, &instruction);
        }
        vec_push(out, instruction);
        cursor_skip(&code, instruction.length);
        address += instruction.length;
    }
}

static void formatter_prepare(ZydisFormatter *formatter) {
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_AUTO);
    for (size_t i = 0; i < COUNT_OF(unpadded); i++)
        ZydisFormatterSetProperty(formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
}

void x86_format(Cursor code, uint64_t address, StrBuf *out) {
    ZydisFormatter formatter;
    formatter_prepare(&formatter);
    Decoded decoded;
    char text[256];
    bool valid = decode_one(code, &decoded) &&
                 ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.head, decoded.operands,
                                                              decoded.head.operand_count_visible, text, sizeof text,
                                                              address, NULL));
    strbuf_add_text(out, valid ? text : "(bad)");
}

#else

void x86_decode(Cursor code, uint64_t address, Instructions *out) {
    (void)code, (void)address, (void)out;
}

void x86_format(Cursor code, uint64_t address, StrBuf *out) {
    (void)code, (void)address, (void)out;
}

#endif
