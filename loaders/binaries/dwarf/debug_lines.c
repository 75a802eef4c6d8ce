#include "loaders/binaries/dwarf/debug_lines.h"

#include <dwarf.h>
#include <limits.h>

// Before DWARF 5, number 0 is the unit's own directory or no file, and each list ends with an empty name.
static void read_old_names(LineProgram *program, Cursor *header) {
    vec_push(&program->directories, (LineFile){0});
    for (Str name; (name = cursor_string(header)).len;)
        vec_push(&program->directories, (LineFile){.name = name});
    vec_push(&program->files, (LineFile){0});
    for (Str name; (name = cursor_string(header)).len;) {
        vec_push(&program->files, (LineFile){name, .directory = cursor_uleb(header)});
        (void)cursor_uleb(header); // The time and the size.
        (void)cursor_uleb(header);
    }
}

static LineFile read_described_name(const LineProgram *program, Cursor *header, Cursor formats, unsigned fields) {
    LineFile file = {0};
    for (unsigned i = 0; i < fields; i++) {
        uint64_t content = cursor_uleb(&formats);
        DebugValue value = debug_read_value(header, cursor_uleb(&formats), program->sizes);
        if (content == DW_LNCT_directory_index)
            file.directory = value.number;
        else if (content == DW_LNCT_path)
            file.name = value.form == DW_FORM_string ? elf_string_at(*header, value.number)
                                                     : debug_unit_string(program->unit, value);
    }
    return file;
}

// In DWARF 5, each list begins with a description of its fields.
static void read_described_names(LineProgram *program, Cursor *header, bool directories) {
    unsigned fields = cursor_u8(header);
    Cursor formats = *header;
    for (unsigned i = 0; i < 2 * fields; i++)
        (void)cursor_uleb(header);
    uint64_t count = cursor_uleb(header);
    (void)cursor_holds(header, count, 1);
    for (uint64_t i = 0; i < count && !header->failed; i++) {
        LineFile name = read_described_name(program, header, formats, fields);
        if (directories)
            vec_push(&program->directories, name);
        else
            vec_push(&program->files, name);
    }
}

LineProgram debug_lines_open(const DebugUnit *unit) {
    LineProgram program = {unit, .sizes = unit->sizes};
    Cursor section = unit->file->lines;
    if (!unit->root->values[ATTRIBUTE_LINES].form)
        return program;
    cursor_seek(&section, unit->root->values[ATTRIBUTE_LINES].number);
    Cursor header = debug_read_unit(&section, &program.sizes.offset_size);
    uint16_t version = program.sizes.version = cursor_u16(&header);
    cursor_skip(&header, version >= 5 ? 2 : 0); // The sizes of addresses and segments.
    uint64_t header_size = debug_read_number(&header, program.sizes.offset_size);
    Cursor code = header;
    cursor_skip(&code, header_size);
    program.instruction_size = cursor_u8(&header);
    cursor_skip(&header, version >= 4 ? 2 : 1); // The operations in an instruction, and the default of is_stmt.
    program.line_base = (int8_t)cursor_u8(&header);
    program.line_range = cursor_u8(&header);
    program.first_special = cursor_u8(&header);
    program.operand_counts = cursor_split(&header, program.first_special - 1u);
    if (version >= 5) {
        read_described_names(&program, &header, true);
        read_described_names(&program, &header, false);
    } else {
        read_old_names(&program, &header);
    }
    if (!header.failed && program.line_range && version >= 2 && version <= 5)
        program.program = code;
    return program;
}

typedef struct {
    uint64_t address;
    uint32_t file, line;
} Row;

typedef struct {
    const LineProgram *program;
    AddressRange code;
    const uint64_t *addresses;
    size_t count;
    SourceLine *lines;

    Row row, previous;
    bool in_sequence;
    size_t next;   // The first of the addresses that the sequence has not passed.
    size_t visits; // Sequences seldom overlap, so this stays near `count`.
} Machine;

// The previous row holds up to this row's address.
static void emit_row(Machine *machine) {
    uint64_t address = machine->row.address;
    if (!machine->in_sequence) {
        machine->in_sequence = true;
        machine->next = address_range_holds(machine->code, address)
                            ? address_rank(machine->addresses, machine->count, sizeof address, address - 1)
                            : machine->count;
    }
    for (; machine->next < machine->count && machine->addresses[machine->next] < address; machine->next++) {
        machine->visits++;
        if (!machine->lines[machine->next].found)
            machine->lines[machine->next] = (SourceLine){machine->previous.file, machine->previous.line, true};
    }
    machine->previous = machine->row;
}

static void run_extended(Machine *machine, Cursor *program) {
    Cursor operation = cursor_split(program, cursor_uleb(program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address) {
        machine->row.address = debug_read_number(&operation, cursor_left(&operation));
    } else if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        machine->in_sequence = false;
        machine->row = (Row){.file = 1, .line = 1};
    }
}

static void run_standard(Machine *machine, Cursor *cursor, uint8_t opcode) {
    const LineProgram *program = machine->program;
    Row *row = &machine->row;
    switch (opcode) {
    case 0:
        run_extended(machine, cursor);
        break;
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(cursor) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(cursor);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(cursor);
        break;
    case DW_LNS_const_add_pc:
        row->address += (255u - program->first_special) / program->line_range * program->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(cursor);
        break;
    default:
        for (unsigned left = program->operand_counts.bytes[opcode - 1]; left; left--)
            (void)cursor_uleb(cursor);
    }
}

void debug_lines_find(const LineProgram *program, AddressRange code, const uint64_t *addresses, size_t count,
                      SourceLine *lines) {
    enum {
        MOST_OVERLAP = 1024
    };
    Machine machine = {program, code, addresses, count, lines, .row = {.file = 1, .line = 1}};
    for (Cursor cursor = program->program; cursor_left(&cursor) && machine.visits / MOST_OVERLAP <= count;) {
        uint8_t opcode = cursor_u8(&cursor);
        if (opcode < program->first_special) {
            run_standard(&machine, &cursor, opcode);
            continue;
        }
        unsigned step = (unsigned)opcode - program->first_special;
        machine.row.address += step / program->line_range * program->instruction_size;
        machine.row.line += (uint32_t)program->line_base + step % program->line_range;
        emit_row(&machine);
    }
}

static void add_component(StrBuf *path, Str component) {
    if (str_starts(component, "/"))
        strbuf_truncate(path, 0);
    else if (component.len && path->len && !str_ends(strbuf_str(path), "/"))
        strbuf_add_char(path, '/');
    strbuf_add(path, str_slice(component, 0, PATH_MAX));
}

Str debug_lines_path(LineProgram *program, uint64_t file, Arena *arena) {
    if (file >= program->files.count || !program->files.items[file].name.len)
        return STR("");
    LineFile *entry = &program->files.items[file];
    if (!entry->path.len) {
        StrBuf path = {0};
        // In DWARF 5, directory 0 repeats the unit's.
        if (entry->directory || program->sizes.version < 5)
            add_component(&path, debug_unit_string(program->unit, program->unit->root->values[ATTRIBUTE_DIRECTORY]));
        if (entry->directory < program->directories.count)
            add_component(&path, program->directories.items[entry->directory].name);
        add_component(&path, entry->name);
        entry->path = (Str){arena_copy(arena, strbuf_str(&path)), path.len};
        strbuf_free(&path);
    }
    return entry->path;
}

void debug_lines_close(LineProgram *program) {
    vec_free(&program->directories);
    vec_free(&program->files);
}
