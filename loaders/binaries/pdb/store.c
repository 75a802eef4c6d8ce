#include "loaders/binaries/pdb/store.h"

#include "loaders/binaries/locate/places.h"
#include "loaders/binaries/pdb/identity.h"
#include "loaders/input/archive.h"

#include <errno.h>

static void add_place(PathList *places, char *place) {
    for (size_t i = 0; i < places->count; i++) {
        if (strcmp(places->items[i], place) == 0) {
            free(place);
            return;
        }
    }
    vec_push(places, place);
}

// C:\dir\app.exe gives SYSROOT/dir, which suits a mounted drive such as WSL's /mnt/c.
static char *folder_under_sysroot(const char *sysroot, Str path) {
    size_t drive = str_find(path, ":\\");
    if (drive == STR_NOT_FOUND || str_contains(path, ".."))
        return NULL;
    Str folder = str_slice(path, drive + 1, path.len - str_basename(path).len - 1);
    char *place = memory_printf("%s%.*s", sysroot, STR_ARG(folder));
    for (char *at = place + strlen(sysroot); (at = strchr(at, '\\'));)
        *at = '/';
    return place;
}

static char *folder_of(const char *path) {
    Str folder = path_directory(path);
    return str_copy(folder.len ? folder : STR("/"));
}

// Entries are "DIR", "cache*DIR", or a chain of stores such as "srv*DIR*URL". The keywords are no folders here.
PathList store_path_entries(const char *symbol_path, bool urls) {
    PathList entries = {0};
    for (Str rest = str_from(symbol_path); rest.len;) {
        for (Str chain = str_cut(&rest, ';'); chain.len;) {
            Str entry = str_trim(str_cut(&chain, '*'));
            bool is_url = str_starts_nocase(entry, "http://") || str_starts_nocase(entry, "https://");
            if (urls ? is_url : str_starts(entry, "/"))
                vec_push(&entries, str_copy(entry));
        }
    }
    return entries;
}

static Input *open_zip(const char *path) {
    Input *input = input_open_regular(path, &(Error){0});
    if (input && str_starts(input_head(input), "PK\3\4"))
        return input;
    input_close(input);
    return NULL;
}

// These may hold many builds of a file, and the user has not pointed at them for this profile.
static void add_shared_stores(PathList *places) {
    PathList stores = store_path_entries(getenv("_NT_SYMBOL_PATH"), false);
    char *cache = places_own_cache("symbols");
    if (cache)
        vec_push(&stores, cache);
    for (size_t i = 0; i < stores.count; i++)
        if (path_is_directory(stores.items[i]))
            add_place(places, memory_strdup(stores.items[i]));
    path_list_free(&stores);
}

PathList store_places(const Identity *identity, const SearchPaths *paths) {
    PathList places = {0};
    for (size_t i = 0; i < paths->debug.count; i++)
        add_place(&places, memory_strdup(paths->debug.items[i]));
    char *own_folder = paths->sysroot ? folder_under_sysroot(paths->sysroot, str_from(identity->path)) : NULL;
    if (own_folder)
        add_place(&places, own_folder);
    add_place(&places, folder_of(identity->recording_path));
    Input *archive = open_zip(identity->recording_path);
    if (archive)
        add_place(&places, memory_strdup(identity->recording_path));
    input_close(archive);
    if (pdb_identity_known(&identity->pdb) || (identity->link_time && identity->image_size))
        add_shared_stores(&places);
    return places;
}

char *store_cabinet_name(const char *name) {
    return memory_printf("%.*s_", (int)strlen(name) - 1, name);
}

// Entries that are folders are versions of the file, and go to `folders`, unless that is NULL.
static void find_named(DirectoryIndex *index, const char *folder, const char *name, StoredFiles *found,
                       PathList *folders) {
    char *cabinet = store_cabinet_name(name);
    for (int packed = 0; packed < 2; packed++) {
        PathList entries = directory_index_entries(index, folder, packed ? cabinet : name);
        for (size_t i = 0; i < entries.count; i++) {
            if (!path_is_directory(entries.items[i]))
                vec_push(found, (StoredFile){memory_strdup(entries.items[i]), 0});
            else if (folders)
                path_list_add(folders, entries.items[i]);
        }
        path_list_free(&entries);
    }
    free(cabinet);
}

static void find_in_folder(DirectoryIndex *index, const char *folder, const char *name, const char *key,
                           StoredFiles *found) {
    PathList stores = {0};
    find_named(index, folder, name, found, &stores);
    for (size_t i = 0; i < stores.count; i++) {
        PathList versions = directory_index_entries(index, stores.items[i], key);
        for (size_t version = 0; version < versions.count && (key || versions.count == 1); version++)
            find_named(index, versions.items[version], name, found, NULL);
        path_list_free(&versions);
    }
    path_list_free(&stores);
}

static void find_in_file(const char *path, const char *name, StoredFiles *found) {
    char *cabinet = store_cabinet_name(name);
    if (str_is_nocase(str_basename(str_from(path)), name) || str_is_nocase(str_basename(str_from(path)), cabinet))
        vec_push(found, (StoredFile){memory_strdup(path), 0});
    free(cabinet);
    Input *zip = open_zip(path);
    Archive *archive = zip ? archive_open(zip, &(Error){0}) : NULL;
    size_t number = 1;
    for (const char *member; archive && (member = archive_next(archive)); number++)
        if (str_is_nocase(str_basename(str_from(member)), name))
            vec_push(found, (StoredFile){memory_strdup(path), number});
    if (archive)
        archive_close(archive);
    input_close(zip);
}

void store_find(DirectoryIndex *index, const char *place, const char *name, const char *key, StoredFiles *found) {
    if (!name[0])
        return;
    if (!path_is_directory(place)) {
        find_in_file(place, name, found);
        return;
    }
    find_in_folder(index, place, name, key, found);
    // A large store has one more level, named for the first two letters.
    char initials[] = {name[0], name[1], '\0'};
    PathList tiers = directory_index_entries(index, place, initials);
    for (size_t i = 0; i < tiers.count; i++)
        find_in_folder(index, tiers.items[i], name, key, found);
    path_list_free(&tiers);
}

void stored_files_free(StoredFiles *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    vec_free(files);
}

bool store_is_cabinet(const Input *input) {
    return str_starts(input_head(input), "MSCF");
}

// The archive, at its member of that number.
static Archive *open_at(const Input *input, size_t member, Error *error) {
    Archive *archive = archive_open(input, error);
    while (archive && member && archive_next(archive))
        member--;
    if (!archive || !member)
        return archive;
    archive_close(archive);
    error_set(error, NULL, "the archive is empty or damaged");
    return NULL;
}

Input *store_open(StoredFile file, Error *error) {
    Input *input = input_open_regular(file.path, error);
    if (!input || (!file.member && !store_is_cabinet(input)))
        return input;
    Archive *archive = open_at(input, MAX(file.member, 1), error);
    Input *member = archive ? archive_unpack(archive, NULL, error) : NULL;
    if (archive)
        archive_close(archive);
    input_close(input);
    return member;
}

Input *store_unpack_cabinet(const Input *cabinet, const char *path, Progress *progress, Error *error) {
    Archive *archive = open_at(cabinet, 1, error);
    if (!archive)
        return NULL;
    FILE *out = fopen(path, "we");
    bool unpacked = out && archive_extract(archive, out, progress, error), written = out && !ferror(out);
    if ((out && fclose(out) != 0) || !written)
        unpacked = error_set(error, NULL, "it cannot be unpacked into the cache: %s", strerror(errno));
    archive_close(archive);
    return unpacked ? input_open_regular(path, error) : NULL;
}

// Well-known parts of Windows, for inputs that give no path.
static const char *const SYSTEM_MODULES[] = {
    "advapi32",     "afd",       "bcrypt",     "bcryptprimitives", "clr",
    "clrjit",       "combase",   "coreclr",    "crypt32",          "d3d11",
    "d3d12",        "dwrite",    "dxgi",       "dxgkrnl",          "fltmgr",
    "gdi32",        "gdi32full", "hal",        "kernel32",         "kernelbase",
    "msvcp140",     "msvcp_win", "msvcrt",     "mswsock",          "ndis",
    "netio",        "ntdll",     "ntfs",       "ntkrnlmp",         "ntoskrnl",
    "ole32",        "oleaut32",  "rpcrt4",     "sechost",          "shcore",
    "shell32",      "storport",  "tcpip",      "ucrtbase",         "user32",
    "vcruntime140", "win32k",    "win32kbase", "win32kfull",       "win32u",
    "wow64",        "wow64cpu",  "wow64win",   "ws2_32",
};

bool store_is_windows_part(const char *name) {
    Str rest = str_from(name), stem = str_cut(&rest, '.');
    for (size_t i = 0; i < COUNT_OF(SYSTEM_MODULES); i++)
        if (str_is_nocase(stem, SYSTEM_MODULES[i]))
            return true;
    return false;
}

// A trace spells a path either way: C:\Windows or \Device\HarddiskVolume2\Windows.
bool store_is_windows_folder(Str path) {
    static const char *const folders[] = {"Windows\\", "SystemRoot\\", "Program Files\\Windows ",
                                          "Program Files\\dotnet\\shared\\", "ProgramData\\Microsoft\\"};
    (void)str_eat(&path, "\\??\\");
    if (str_eat(&path, "\\Device\\") || str_starts(str_skip(path, 1), ":") || str_starts(path, "\\"))
        (void)str_cut(&path, '\\');
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (str_starts_nocase(path, folders[i]))
            return true;
    return false;
}

bool store_is_ngen_image(const char *name) {
    return strcasestr(name, ".ni.");
}

bool store_is_microsofts(const Identity *module) {
    return (store_is_windows_part(module->name) || store_is_windows_folder(str_from(module->path))) &&
           !store_is_ngen_image(module->name);
}
