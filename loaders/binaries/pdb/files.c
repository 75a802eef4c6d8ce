#include "loaders/binaries/pdb/files.h"

#include "loaders/binaries/pdb/identity.h"
#include "loaders/binaries/pdb/store.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    const Identity *module;
    DirectoryIndex *index;
    PathList places;
    StrBuf *evidence;
    ModuleFiles files;
} Search;

static const char *const BINARY_EXTENSIONS[] = {".exe", ".dll", ".sys"};

Str module_binary_name(const Identity *module) {
    return str_basename(str_from(*module->path ? module->path : module->name));
}

void module_binary_key(const Identity *module, char *key) {
    snprintf(key, PE_KEY_SIZE, "%08" PRIX32 "%" PRIx32, module->link_time, module->image_size);
}

// Some tools leave a module's extension out, so not every dot starts one.
static Str without_extension(Str name) {
    size_t dot = str_find_last_char(name, '.');
    return dot != STR_NOT_FOUND && name.len - dot == 4 ? str_slice(name, 0, dot) : name;
}

char *module_pdb_name(const Identity *module) {
    if (*module->pdb_name)
        return str_copy(str_basename(str_from(module->pdb_name)));
    Str stem = without_extension(module_binary_name(module));
    return memory_printf("%.*s.pdb", STR_ARG(stem));
}

static void find_everywhere(const Search *search, const char *name, const char *key, StoredFiles *found) {
    for (size_t i = 0; i < search->places.count; i++)
        store_find(search->index, search->places.items[i], name, key, found);
}

static void report_absent(const Search *search, Str name) {
    for (size_t i = 0; i < search->places.count; i++)
        strbuf_printf(search->evidence, "%s: has no %.*s\n", search->places.items[i], STR_ARG(name));
}

static bool refuse(const Search *search, const char *path, const Error *error) {
    strbuf_printf(search->evidence, "%s: %s\n", path, error->what);
    return false;
}

static bool binary_fits(const Identity *module, const Pe *pe, Error *error) {
    if (pdb_identity_known(&module->pdb) && pdb_identity_known(&pe->pdb)) {
        char key[PDB_KEY_SIZE];
        pdb_identity_to_key(&pe->pdb, key);
        return pdb_identity_equal(&module->pdb, &pe->pdb) ||
               error_set(error, NULL, "from another build, whose PDB has the identity %s", key);
    }
    if (module->link_time && module->link_time != pe->link_time)
        return error_set(error, NULL, "from another build, with the time stamp %08" PRIX32 " and not %08" PRIX32,
                         pe->link_time, module->link_time);
    if (module->image_size && module->image_size != pe->image_size)
        return error_set(error, NULL, "from another build, of %" PRIu32 " bytes in memory and not %" PRIu32,
                         pe->image_size, module->image_size);
    if (pdb_identity_known(&module->pdb) && !module->link_time)
        return error_set(error, NULL, "from another build, which was linked without a PDB");
    return true;
}

static bool try_binary(Search *search, StoredFile file) {
    Error error = {0};
    const char *path = file.path;
    Input *input = store_open(file, &error);
    if (!input)
        return refuse(search, path, &error);
    Pe *pe = pe_open(cursor_make(input->bytes, input->size), &error);
    if (!pe || !binary_fits(search->module, pe, &error)) {
        pe_close(pe);
        input_close(input);
        return refuse(search, path, &error);
    }
    search->files.pe_input = input;
    search->files.pe = pe;
    strbuf_printf(search->evidence, "%s: used\n", input->name);
    return true;
}

static void find_binary(Search *search) {
    const Identity *module = search->module;
    char stamp[PE_KEY_SIZE];
    module_binary_key(module, stamp);
    const char *key = module->link_time && module->image_size ? stamp : NULL;
    Str name = module_binary_name(module);
    size_t extensions = without_extension(name).len == name.len ? COUNT_OF(BINARY_EXTENSIONS) : 0;
    StoredFiles found = {0};
    for (size_t i = 0; i <= extensions; i++) {
        char *whole_name = memory_printf("%.*s%s", STR_ARG(name), i < extensions ? BINARY_EXTENSIONS[i] : "");
        find_everywhere(search, whole_name, key, &found);
        free(whole_name);
    }
    for (size_t i = 0; i < found.count && !try_binary(search, found.items[i]); i++)
        continue;
    stored_files_free(&found);
}

// What the profile recorded, or else what the binary says; NULL if neither knows.
static const PdbIdentity *wanted_identity(const Search *search) {
    if (pdb_identity_known(&search->module->pdb))
        return &search->module->pdb;
    const Pe *pe = search->files.pe;
    return pe && pdb_identity_known(&pe->pdb) ? &pe->pdb : NULL;
}

static Cause judge_pdb(const Search *search, Pdb *pdb, Error *error) {
    uint32_t image_size = search->module->image_size;
    const PdbIdentity *wanted = wanted_identity(search);
    if (!pdb)
        return CAUSE_UNREADABLE;
    if (wanted ? pdb_identity_equal(wanted, pdb_identity(pdb)) : !search->files.pe)
        return pdb_place(pdb, search->files.pe ? &search->files.pe->sections : NULL, image_size, error)
                   ? CAUSE_NONE
                   : CAUSE_UNREADABLE;
    char key[PDB_KEY_SIZE];
    pdb_identity_to_key(pdb_identity(pdb), key);
    error_set(error, NULL, "from another build, with the identity %s", key);
    return CAUSE_PDB_MISMATCH;
}

// Takes the file, or gives the reason for not doing so.
static Cause try_pdb(Search *search, StoredFile file, Error *error) {
    Input *input = store_open(file, error);
    if (!input)
        return CAUSE_UNREADABLE;
    Pdb *pdb = pdb_open(cursor_make(input->bytes, input->size), error);
    Cause refusal = judge_pdb(search, pdb, error);
    if (refusal) {
        pdb_close(pdb);
        input_close(input);
        return refusal;
    }
    search->files.pdb_input = input;
    search->files.pdb = pdb;
    search->files.pdb_refusal = CAUSE_NONE;
    strbuf_printf(search->evidence, "%s: used\n", input->name);
    return CAUSE_NONE;
}

static void try_named_pdbs(Search *search, const char *name, const char *key) {
    StoredFiles found = {0};
    find_everywhere(search, name, key, &found);
    for (size_t i = 0; i < found.count && !search->files.pdb; i++) {
        Error error = {0};
        Cause refusal = try_pdb(search, found.items[i], &error);
        if (refusal)
            refuse(search, found.items[i].path, &error);
        if (refusal && search->files.pdb_refusal != CAUSE_PDB_MISMATCH)
            search->files.pdb_refusal = refusal;
    }
    stored_files_free(&found);
}

// A PDB that the user pointed at may have been renamed. Its identity tells whether it is this module's.
static void try_given_pdbs(Search *search) {
    for (size_t i = 0; i < search->places.count && !search->files.pdb; i++)
        if (str_ends_nocase(str_from(search->places.items[i]), ".pdb"))
            try_pdb(search, (StoredFile){search->places.items[i], 0}, &(Error){0});
}

static void find_pdb(Search *search) {
    const Pe *pe = search->files.pe;
    bool binary_names_it = !*search->module->pdb_name && pe && pe->pdb_path.len;
    char *name = binary_names_it ? str_copy(str_basename(pe->pdb_path)) : module_pdb_name(search->module);
    const PdbIdentity *wanted = wanted_identity(search);
    char key[PDB_KEY_SIZE];
    if (wanted) {
        pdb_identity_to_key(wanted, key);
        strbuf_printf(search->evidence, "Wanted: %s with the identity %s\n", name, key);
    }
    try_named_pdbs(search, name, wanted ? key : NULL);
    if (wanted)
        try_given_pdbs(search);
    if (!wanted && !search->files.pdb && strchr(name, '-')) {
        // Cargo calls the PDB of my-app.exe my_app.pdb.
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        try_named_pdbs(search, name, NULL);
    }
    if (!search->files.pdb && !search->files.pdb_refusal)
        report_absent(search, str_from(name));
    free(name);
}

ModuleFiles module_files_find(const Identity *module, const SearchPaths *paths, DirectoryIndex *index,
                              StrBuf *evidence) {
    Search search = {module, index, store_places(module, paths), evidence, {0}};
    find_binary(&search);
    find_pdb(&search);
    search.files.verified = pdb_identity_known(&module->pdb) || (search.files.pe && module->link_time);
    path_list_free(&search.places);
    return search.files;
}

bool module_file_fits(const Identity *module, const Input *input, bool is_pdb, Error *error) {
    Cursor bytes = cursor_make(input->bytes, input->size);
    Search search = {.module = module};
    Pe *pe = is_pdb ? NULL : pe_open(bytes, error);
    Pdb *pdb = is_pdb ? pdb_open(bytes, error) : NULL;
    bool fits = pe ? binary_fits(module, pe, error) : pdb && judge_pdb(&search, pdb, error) == CAUSE_NONE;
    bool whole = !pdb || pdb_is_whole(pdb);
    for (size_t i = 0; pe && i < pe->sections.count; i++)
        whole &= (uint64_t)pe->sections.items[i].file_offset + pe->sections.items[i].file_size <= input->size;
    pe_close(pe);
    pdb_close(pdb);
    return fits && (whole || error_set(error, NULL, "it is cut short"));
}

void module_files_close(ModuleFiles *files) {
    pdb_close(files->pdb);
    pe_close(files->pe);
    input_close(files->pdb_input);
    input_close(files->pe_input);
}
