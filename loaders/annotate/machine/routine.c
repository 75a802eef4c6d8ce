#include "loaders/annotate/machine/routine.h"

#include "core/base/match.h"
#include "loaders/annotate/machine/objdump.h"
#include "loaders/annotate/machine/x86.h"
#include "loaders/binaries/elf/demangle.h"

#include <dwarf.h>

enum {
    UNBOUNDED_BYTES = 256,     // Shown from an address that no function is known to cover.
    LARGEST_ROUTINE = 2 << 20, // In bytes.
};

bool routine_has_operands(const Image *image) {
    return x86_available() && image_machine(image) == EM_X86_64;
}

static bool slot_of(const Routine *routine, const Instruction *instruction, LinkSlot *slot) {
    return instruction->memory.reads && instruction->memory.base == REGISTER_IP &&
           data_symbols_slot(image_data(routine->image), (uint64_t)instruction->memory.displacement, slot);
}

uint64_t routine_target(const Routine *routine, const Instruction *instruction) {
    LinkSlot slot;
    bool through_slot = instruction->flow != FLOW_NEXT && slot_of(routine, instruction, &slot);
    return through_slot ? slot.target : instruction->target;
}

static void add_name_at(const Routine *routine, uint64_t address, StrBuf *out) {
    const DataObject *object = data_symbols_object(image_data(routine->image), address);
    uint64_t start = object ? object->range.start : 0;
    if (object)
        demangle(out, object->name);
    if ((object || image_name(routine->image, address, out, &start)) && address != start)
        strbuf_printf(out, "+0x%llx", (unsigned long long)(address - start));
}

void routine_add_reference(const Routine *routine, const Instruction *instruction, StrBuf *out) {
    LinkSlot slot = {.target = instruction->target};
    if (!slot_of(routine, instruction, &slot) && instruction->memory.base == REGISTER_IP)
        slot.target = (uint64_t)instruction->memory.displacement;
    if (slot.name.len)
        demangle(out, slot.name);
    else if (slot.target)
        add_name_at(routine, slot.target, out);
}

static bool is_known_not_to_return(Str name) {
    Words prefixes = WORDS("std::__throw_", "core::panicking::", "__assert_fail", "__stack_chk_fail", "__cxa_throw",
                           "__cxa_rethrow", "_Unwind_Resume");
    str_eat_suffix(&name, "@plt");
    return match_any(name, MATCH_START, prefixes) || match_any(name, MATCH_WHOLE, WORDS("abort", "exit", "_exit"));
}

static bool never_returns(const Routine *routine, const Instruction *call) {
    DebugIndex *index = image_debug_index(routine->image);
    uint64_t target = routine_target(routine, call);
    Dwarf_Die callee;
    if (!index)
        return false; // Only types need to know, and names are costly.
    if (target && debug_index_function(index, target, &callee) && die_flag(&callee, DW_AT_noreturn))
        return true;
    StrBuf name = {0};
    routine_add_reference(routine, call, &name);
    bool known = is_known_not_to_return(strbuf_str(&name));
    strbuf_free(&name);
    return known;
}

static Cursor read_image(void *image, uint64_t address) {
    return image_bytes(image, (AddressRange){address, UINT64_MAX});
}

static void build_graph(Routine *routine) {
    for (size_t i = 0; i < routine->instructions.count; i++) {
        Instruction *instruction = &routine->instructions.items[i];
        instruction->never_returns = instruction->flow == FLOW_CALL && never_returns(routine, instruction);
    }
    routine->graph = flow_build(&routine->instructions, routine->entry, read_image, routine->image);
}

static void take_line(void *context, const Instruction *instruction, Str text) {
    Routine *routine = context;
    vec_push(&routine->instructions, *instruction);
    vec_push(&routine->texts, str_copy(text));
}

static bool decode_part(Routine *routine, AddressRange part, Progress *progress, StrBuf *why) {
    Cursor bytes = image_bytes(routine->image, part);
    if (!routine_has_operands(routine->image))
        return objdump_disassemble(image_machine(routine->image), bytes, part.start, take_line, routine, progress, why);
    x86_decode(bytes, part.start, &routine->instructions);
    return true;
}

static bool decode_parts(Routine *routine, const AddressRanges *parts, Progress *progress, StrBuf *why) {
    uint64_t room = LARGEST_ROUTINE, reached = 0;
    for (size_t i = 0; i < parts->count && room; i++) {
        AddressRange part = parts->items[i];
        if (part.start < reached || part.end <= part.start)
            continue;
        part.end = reached = part.start + MIN(part.end - part.start, room);
        room -= part.end - part.start;
        if (!decode_part(routine, part, progress, why))
            return false;
    }
    if (!routine->instructions.count)
        strbuf_add_text(why, "its file holds no code at that address");
    return routine->instructions.count;
}

bool routine_load(Routine *routine, Image *image, uint64_t address, Progress *progress, StrBuf *why) {
    *routine = (Routine){.image = image, .entry = address};
    if (image_obstacle(image)) {
        strbuf_add_text(why, image_obstacle(image));
        return false;
    }
    AddressRanges parts = {0};
    routine->is_bounded = image_function(image, address, &routine->entry, &parts);
    if (!routine->is_bounded)
        vec_push(&parts, (AddressRange){address, address + UNBOUNDED_BYTES});
    bool decoded = decode_parts(routine, &parts, progress, why);
    vec_free(&parts);
    if (!decoded)
        routine_free(routine);
    else if (routine_has_operands(image))
        build_graph(routine);
    return decoded;
}

bool routine_owns(const Routine *routine, uint64_t address) {
    AddressRanges parts = {0};
    uint64_t entry;
    bool owns = instructions_find(&routine->instructions, address) != NO_ID ||
                (image_function(routine->image, address, &entry, &parts) && entry == routine->entry);
    vec_free(&parts);
    return owns;
}

void routine_add_text(const Routine *routine, uint32_t index, StrBuf *out) {
    const Instruction *instruction = &routine->instructions.items[index];
    AddressRange range = {instruction->address, instruction->address + instruction->length};
    if (routine->texts.count)
        strbuf_add_text(out, routine->texts.items[index]);
    else
        x86_format(image_bytes(routine->image, range), instruction->address, out);
}

void routine_free(Routine *routine) {
    for (size_t i = 0; i < routine->texts.count; i++)
        free(routine->texts.items[i]);
    vec_free(&routine->texts);
    vec_free(&routine->instructions);
    flow_free(&routine->graph);
}
