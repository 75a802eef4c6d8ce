#include "loaders/binaries/pdb/pdb.h"

#include "loaders/binaries/pdb/dbi.h"
#include "loaders/binaries/pdb/inline_sites.h"
#include "loaders/binaries/pdb/inlinees.h"

#define S_PUB32 0x110e
#define BLOCK_COUNT_OFFSET 40
// Stubs and data lie between the runs of methods in an NGEN image, and have no symbols.
#define LONGEST_METHOD (32u << 10)

typedef struct {
    Span span;
    Str name;
} Public;

struct Pdb {
    Msf msf;
    Dbi dbi;
    Compiland **compilands; // For each of the DBI's; NULL until it is read.
    Inlinees inlinees;
    InlineSites sites; // Of the procedure that was last looked up.
    bool has_publics;
    VEC(Public) publics;
};

Pdb *pdb_open(Cursor file, Error *error) {
    Pdb *pdb = memory_zeroed(1, sizeof *pdb);
    if (!msf_open(&pdb->msf, file, error) || !dbi_read(&pdb->dbi, &pdb->msf, error)) {
        pdb_close(pdb);
        return NULL;
    }
    pdb->compilands = memory_zeroed(pdb->dbi.compilands.count, sizeof *pdb->compilands);
    pdb->inlinees.msf = &pdb->msf;
    return pdb;
}

static bool is_ngen(const Pdb *pdb) {
    return pdb->dbi.section_sizes.count;
}

bool pdb_place(Pdb *pdb, const Sections *of_binary, uint32_t image_size, Error *error) {
    return !is_ngen(pdb) || dbi_place_sections(&pdb->dbi, of_binary, image_size) ||
           error_set(error, NULL, "an NGEN PDB whose sections cannot be placed without the image itself");
}

bool pdb_is_whole(const Pdb *pdb) {
    Cursor count = cursor_at(&pdb->msf.file, BLOCK_COUNT_OFFSET, sizeof(uint32_t));
    return (uint64_t)cursor_u32(&count) * pdb->msf.block_size <= pdb->msf.file.size;
}

const PdbIdentity *pdb_identity(const Pdb *pdb) {
    return &pdb->dbi.identity;
}

uint16_t pdb_machine(const Pdb *pdb) {
    return pdb->dbi.machine;
}

// Turns an address of the binary into one of the layout that the PDB describes. 0 lies in no section.
static uint32_t original_address(const Pdb *pdb, uint32_t address) {
    if (!pdb->dbi.moves.count)
        return address;
    const Move *move = spans_find(&pdb->dbi.moves, address);
    return move && move->original ? move->original + (address - move->span.start) : 0;
}

// The other way, for the part of a symbol that stayed in one piece with `address`.
static PdbSymbol moved_symbol(const Pdb *pdb, uint32_t address, PdbSymbol symbol) {
    const Move *move = spans_find(&pdb->dbi.moves, address);
    if (!move)
        return symbol;
    uint32_t original = original_address(pdb, address);
    symbol.span.start = address - MIN(original - symbol.span.start, address - move->span.start);
    symbol.span.end = address + MIN(symbol.span.end - original, move->span.end - address);
    symbol.entry = symbol.span.start;
    return symbol;
}

static Compiland *compiland_at(Pdb *pdb, uint32_t original) {
    const Contribution *contribution = spans_find(&pdb->dbi.contributions, original);
    if (!contribution)
        return NULL;
    Compiland **slot = &pdb->compilands[contribution->compiland];
    if (!*slot) {
        const CompilandEntry *entry = &pdb->dbi.compilands.items[contribution->compiland];
        Cursor stream = msf_stream(&pdb->msf, entry->stream);
        *slot = memory_zeroed(1, sizeof **slot);
        (*slot)->symbols = cursor_split(&stream, entry->symbols_size);
        cursor_skip(&stream, entry->old_lines_size);
        (*slot)->subsections = cursor_split(&stream, entry->subsections_size);
        compiland_read_procedures(*slot, &pdb->dbi.sections);
    }
    return *slot;
}

static const Procedure *procedure_at(Pdb *pdb, uint32_t original) {
    const Compiland *compiland = compiland_at(pdb, original);
    const Procedure *procedure = compiland ? spans_find(&compiland->procedures, original) : NULL;
    return procedure && procedure->name.len ? procedure : NULL;
}

bool pdb_procedure(Pdb *pdb, uint32_t address, PdbSymbol *symbol) {
    const Procedure *procedure = procedure_at(pdb, original_address(pdb, address));
    if (procedure)
        *symbol = moved_symbol(pdb, address, (PdbSymbol){procedure->name, procedure->entry, procedure->span});
    return procedure;
}

// Of several names for one address, the first in the stream sorts last, where a search finds it.
static int compare_publics(const void *a, const void *b) {
    const Public *left = a, *right = b;
    int order = span_compare(a, b);
    return order ? order : COMPARE(right->name.ptr, left->name.ptr);
}

static void read_publics(Pdb *pdb) {
    pdb->has_publics = true;
    Cursor rest = msf_stream(&pdb->msf, pdb->dbi.globals_stream);
    for (CodeViewRecord record; codeview_next(&rest, &record);) {
        uint32_t start;
        cursor_skip(&record.body, 4); // Flags.
        if (record.kind != S_PUB32 || !sections_read_address(&pdb->dbi.sections, &record.body, &start))
            continue;
        const Contribution *contribution = spans_find(&pdb->dbi.contributions, start);
        const Section *section = spans_find(&pdb->dbi.sections, start);
        Span bounds = (Span){0};
        if (contribution)
            bounds = contribution->span;
        else if (section)
            bounds = section->span;
        Public public = {{start, bounds.end}, cursor_string(&record.body)};
        if (is_ngen(pdb)) {
            str_eat(&public.name, "[COLD] ");
            public.span.end = MIN(public.span.end, span_make(start, LONGEST_METHOD).end);
        }
        if (public.name.len)
            vec_push(&pdb->publics, public);
    }
    vec_sort(&pdb->publics, compare_publics);
}

bool pdb_public(Pdb *pdb, uint32_t address, PdbSymbol *symbol) {
    if (!pdb->has_publics)
        read_publics(pdb);
    uint32_t original = original_address(pdb, address);
    const Public *public = spans_find(&pdb->publics, original);
    if (!public)
        return false;
    Span span = public->span;
    if (public != &vec_last(&pdb->publics))
        span.end = MIN(span.end, public[1].span.start);
    const Procedure *procedure = procedure_at(pdb, span.start);
    if (procedure)
        span.end = MIN(span.end, procedure->span.end);
    if (!span_holds(span, original))
        return false;
    *symbol = moved_symbol(pdb, address, (PdbSymbol){public->name, span.start, span});
    return true;
}

static NamedFrame frame_make(Pdb *pdb, const Compiland *compiland, Str name, PdbLine source) {
    Cursor table = msf_stream(&pdb->msf, pdb->dbi.strings_stream);
    cursor_skip(&table, 8); // The signature and the version.
    Cursor strings = cursor_split(&table, cursor_u32(&table));
    return (NamedFrame){name, compiland_file_name(compiland, strings, source.file), .line = source.line};
}

void pdb_frames(Pdb *pdb, uint32_t address, NamedFrames *frames) {
    uint32_t original = original_address(pdb, address);
    const Procedure *procedure = procedure_at(pdb, original);
    if (!procedure)
        return;
    Compiland *compiland = compiland_at(pdb, original);
    if (!compiland->has_lines)
        compiland_read_lines(compiland, &pdb->dbi.sections);
    if (pdb->sites.procedure != procedure)
        inline_sites_read(&pdb->sites, compiland, procedure);
    vec_push(frames, frame_make(pdb, compiland, procedure->name, compiland_line(compiland, original)));
    for (const InlineSpan *call = NULL; (call = inline_sites_callee(&pdb->sites, call, original));) {
        Str name = inlinees_name(&pdb->inlinees, call->inlinee);
        if (!name.len)
            break;
        vec_push(frames, frame_make(pdb, compiland, name, call->source));
    }
}

void pdb_close(Pdb *pdb) {
    if (!pdb)
        return;
    for (size_t i = 0; pdb->compilands && i < pdb->dbi.compilands.count; i++) {
        if (pdb->compilands[i])
            compiland_free(pdb->compilands[i]);
        free(pdb->compilands[i]);
    }
    free(pdb->compilands);
    vec_free(&pdb->publics);
    inline_sites_free(&pdb->sites);
    inlinees_free(&pdb->inlinees);
    dbi_free(&pdb->dbi);
    msf_close(&pdb->msf);
    free(pdb);
}
