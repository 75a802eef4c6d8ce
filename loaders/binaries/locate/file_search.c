#include "loaders/binaries/locate/file_search.h"

#include "core/base/utf8.h"
#include "loaders/binaries/locate/live_process.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/system/safe_path.h"

#include <errno.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>
#include <zlib.h>

#define OWN_VDSO "the vdso of the running kernel"

void file_search_tell(FileSearch *search, const char *path, const char *verdict, ...) {
    va_list arguments;
    va_start(arguments, verdict);
    utf8_add_inert(search->evidence, str_from(path), false);
    strbuf_add_text(search->evidence, ": ");
    strbuf_vprintf(search->evidence, verdict, arguments);
    strbuf_add_char(search->evidence, '\n');
    va_end(arguments);
}

static const char *describe_failure(int error_number) {
    switch (error_number) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
        return "not found";
    case EACCES:
    case EPERM:
        return "permission denied";
    case SAFE_FOREIGN:
        return "refused: it belongs to another user";
    case ENOEXEC:
        return "not an ELF file";
    case ENODATA:
        return "empty";
    case ENOSPC:
        return "no room in TMPDIR for a copy of it";
    default:
        return "not a readable regular file";
    }
}

void file_search_tell_failure(FileSearch *search, const char *path, int error_number) {
    search->met_unreadable |= error_number == EACCES || error_number == EPERM || error_number == SAFE_FOREIGN;
    file_search_tell(search, path, "%s", describe_failure(error_number));
}

bool file_search_is_new(FileSearch *search, const char *path) {
    size_t known = strpool_size(&search->tried);
    return strpool_add(&search->tried, str_from(path)) == known;
}

ElfFile *file_search_open(FileSearch *search, const char *path) {
    if (!file_search_is_new(search, path))
        return NULL;
    ElfFile *file = search->paths->detaches ? elf_file_open_detached(path) : elf_file_open(path);
    if (!file)
        file_search_tell_failure(search, path, errno);
    return file;
}

static bool refuse(FileSearch *search, const ElfFile *file, const char *why) {
    file_search_tell(search, file->input->name, "refused: %s", why);
    return false;
}

static bool has_build_id(FileSearch *search, const ElfFile *file, const BuildId *id) {
    // perf keeps only the first 20 bytes of a longer id.
    BuildId own = file->build_id;
    if (id->length == 20)
        own.length = MIN(own.length, 20);
    if (build_id_equal(&own, id))
        return true;
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&file->build_id, hex);
    file_search_tell(search, file->input->name, "refused: its build id is %s", *hex ? hex : "missing");
    return false;
}

// File systems use a freed inode number again at once, and tell its lives apart by a generation.
static bool is_other_generation(const char *path, uint64_t recorded) {
    int descriptor = recorded ? safe_open(path, &(struct stat){0}) : -1;
    if (descriptor < 0)
        return false;
    long generation = 0;
    bool differs = ioctl(descriptor, FS_IOC_GETVERSION, &generation) == 0 && (uint32_t)generation != (uint32_t)recorded;
    close(descriptor);
    return differs;
}

// Device numbers may change at each boot, and on other file systems stat gives another one than a mapping has.
static bool is_other_device(const char *path, const struct stat *status, const Identity *identity) {
    struct statfs system;
    return identity->device && status->st_dev != identity->device && identity_is_of_this_boot(identity) &&
           statfs(path, &system) == 0 &&
           (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC);
}

static bool has_recorded_inode(const char *path, const struct stat *status, const Identity *identity) {
    return inode_numbers_agree(status->st_ino, identity->inode) && !is_other_device(path, status, identity) &&
           !is_other_generation(path, identity->inode_generation);
}

// Without a build id: why the file may not be the one that ran, or NULL if it is.
static const char *find_doubt(const ElfFile *file, const Identity *identity) {
    struct stat status;
    const char *path = file->input->name;
    if (!safe_stat(path, &status))
        return "it is gone";
    if (identity->recorded_at && status.st_mtime > identity->recorded_at)
        return "it was modified after the recording";
    if (identity->inode)
        return has_recorded_inode(path, &status, identity) ? NULL : "its device and inode are not the recorded ones";
    bool untouched = strcmp(path, identity->path) == 0 && status.st_ctime <= identity->recorded_at;
    return untouched && *identity->host && !identity_is_other_host(identity) ? NULL : "nothing proves that it ran";
}

// The user named the file, or the directory that it is in.
static bool is_given(const SearchPaths *paths, const char *path) {
    for (size_t i = 0; i < paths->debug.count; i++) {
        Str rest = str_from(path);
        if (str_eat(&rest, paths->debug.items[i]) && (!rest.len || str_find_last_char(rest, '/') == 0))
            return true;
    }
    return false;
}

static bool accept_unidentified(FileSearch *search, const ElfFile *file, const Identity *identity) {
    if (identity_excludes_machine(identity, file->machine))
        return refuse(search, file, "it is for another processor");
    char *fetched = places_fetched_binary(identity);
    const char *doubt = fetched && strcmp(fetched, file->input->name) == 0 ? NULL : find_doubt(file, identity);
    free(fetched);
    if (doubt && !str_equal(str_basename(str_from(file->input->name)), identity_file_name(identity)))
        return refuse(search, file, "it has another name, and neither a build id nor its inode shows that it ran");
    bool by_path_alone = strcmp(file->input->name, identity->path) == 0 && !is_given(search->paths, identity->path);
    if (doubt && by_path_alone && identity->flags & MODULE_DELETED)
        return refuse(search, file, "the file that ran had been deleted");
    if (doubt && by_path_alone && identity_is_other_host(identity))
        return refuse(search, file, "the recording is from another host and has no build id to check it by");
    search->doubted = doubt != NULL;
    file_search_tell(search, file->input->name, "%s%s", doubt ? "used, but " : "used: unchanged since the recording",
                     doubt ? doubt : "");
    return true;
}

// The path is the recorded one, perhaps under a sysroot.
static bool stands_at_path(const char *path, const Identity *identity) {
    return str_ends(str_from(path), identity->path);
}

static bool accept_binary(FileSearch *search, const ElfFile *file, const Identity *identity) {
    if (identity->build_id.length && !has_build_id(search, file, &identity->build_id)) {
        search->met_other_build |= stands_at_path(file->input->name, identity);
        return false;
    }
    if (!elf_file_has_code(file))
        return refuse(search, file, "it is a debug file, without the code");
    if (!identity->build_id.length)
        return accept_unidentified(search, file, identity);
    file_search_tell(search, file->input->name, "used: its build id matches");
    return true;
}

static ElfFile *copy_own_vdso(void) {
    // The C library hands the address over as a number.
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize; // The section headers come last.
    return elf_file_adopt(OWN_VDSO, memcpy(memory_alloc(size, 1), header, size), size);
}

static bool accept_own_vdso(FileSearch *search, const ElfFile *file, const Identity *identity) {
    if (identity->build_id.length)
        return accept_binary(search, file, identity);
    if (identity->flags & MODULE_32_BIT || identity_excludes_machine(identity, file->machine))
        return refuse(search, file, "it is for another kind of process");
    if (identity_is_other_kernel(identity))
        return refuse(search, file, "the recording is of another kernel");
    search->doubted = !*identity->kernel_release;
    file_search_tell(search, OWN_VDSO, search->doubted ? "used, but the recording names no kernel" : "used");
    return true;
}

static ElfFile *first_binary(FileSearch *search, PathList *places, const Identity *identity) {
    ElfFile *found = NULL;
    for (size_t i = 0; i < places->count && !found; i++) {
        bool was_denied = search->met_unreadable;
        ElfFile *file = file_search_open(search, places->items[i]);
        // A cache that is closed to us says nothing about the binary.
        if (!stands_at_path(places->items[i], identity))
            search->met_unreadable = was_denied;
        if (file && accept_binary(search, file, identity))
            found = file;
        else
            elf_file_close(file);
    }
    path_list_free(places);
    return found;
}

static ElfFile *search_places(FileSearch *search, const Identity *identity) {
    PathList places = {0}, indexed = {0};
    places_of_binary(&places, search->paths, identity);
    ElfFile *file = first_binary(search, &places, identity);
    if (file)
        return file;
    directory_index_find(search->index, &search->paths->debug, &identity->build_id, &indexed);
    return first_binary(search, &indexed, identity);
}

// The recorded inode outweighs a build id that perf listed, which may be that of another file.
static ElfFile *search_processes(FileSearch *search, const Identity *identity, const IdVec *processes) {
    Identity wanted = *identity;
    if (identity->inode)
        wanted.build_id = (BuildId){0};
    ElfFile *file = NULL;
    for (size_t i = 0; i < processes->count && !file; i++) {
        PathList places = {0};
        char *root = live_process_find_file(processes->items[i], identity, &places);
        file = first_binary(search, &places, &wanted);
        if (file)
            search->process_root = root;
        else
            free(root);
    }
    return file;
}

// Whether a file that did not run already stood at the recorded path when the recording ended, and gave perf the build
// id that it listed. That happens when a container has ended, and the host has a file at the same path.
static bool is_listed_by_mistake(const Identity *identity, const struct stat *at_path) {
    if (!identity->build_id.length || at_path->st_ctime > identity->recorded_at || !identity_is_of_this_boot(identity))
        return false;
    ElfFile *file = elf_file_open(identity->path);
    bool listed = file && build_id_equal(&file->build_id, &identity->build_id);
    elf_file_close(file);
    return listed;
}

// The container may have had the same build as the host. A copy with that id from the user shows that it had.
static ElfFile *search_despite_listed_id(FileSearch *search, const Identity *identity) {
    file_search_tell(search, identity->path, "perf took the build id from this file, which is not the one that ran");
    Identity wanted = *identity;
    wanted.build_id = (BuildId){0};
    ElfFile *file = search_places(search, &wanted);
    if (file && strcmp(file->input->name, identity->path) != 0 && build_id_equal(&file->build_id, &identity->build_id))
        search->doubted = false;
    return file;
}

static ElfFile *search_elf(FileSearch *search, const Identity *identity, const IdVec *processes) {
    struct stat status;
    bool is_there = safe_stat(identity->path, &status);
    if (!identity->inode || (is_there && has_recorded_inode(identity->path, &status, identity))) {
        ElfFile *file = search_places(search, identity);
        return file || !identity->build_id.length ? file : search_processes(search, identity, processes);
    }
    ElfFile *file = search_processes(search, identity, processes);
    if (file)
        return file;
    search->met_other_inode = is_there && status.st_ctime <= identity->recorded_at;
    return is_there && is_listed_by_mistake(identity, &status) ? search_despite_listed_id(search, identity)
                                                               : search_places(search, identity);
}

ElfFile *file_search_binary(FileSearch *search, const Identity *identity, const IdVec *processes) {
    if (identity->kind == MODULE_ELF)
        return search_elf(search, identity, processes);
    ElfFile *file = identity->kind == MODULE_VDSO ? copy_own_vdso() : NULL;
    if (file && accept_own_vdso(search, file, identity))
        return file;
    elf_file_close(file);
    return search_places(search, identity);
}

// What a debug file must match: a build id or, for a binary without one, the checksum in its .gnu_debuglink.
typedef struct {
    BuildId build_id;
    uint32_t checksum;
    bool needs_symbols; // A file with only a symbol table would be a gain.
    ElfFile *best;
} DebugChoice;

static bool is_debug_file_of(FileSearch *search, const ElfFile *file, const DebugChoice *choice) {
    if (choice->build_id.length)
        return has_build_id(search, file, &choice->build_id);
    return crc32_z(0, file->bytes.bytes, file->bytes.size) == choice->checksum ||
           refuse(search, file, "its checksum is not the one that the binary asks for");
}

static bool is_gain(FileSearch *search, const ElfFile *file, const DebugChoice *choice) {
    bool dwarf = elf_file_has_dwarf(file), symbols = elf_file_section_of_type(file, SHT_SYMTAB);
    if (!dwarf && !(symbols && choice->needs_symbols && !choice->best))
        return refuse(search, file, symbols ? "it has no debug info" : "it is stripped too");
    file_search_tell(search, file->input->name, "used for %s", dwarf ? "debug info" : "its symbol table");
    return true;
}

static bool is_settled(const DebugChoice *choice) {
    return choice->best && elf_file_has_dwarf(choice->best);
}

static void choose_debug_file(FileSearch *search, PathList *places, DebugChoice *choice) {
    for (size_t i = 0; i < places->count && !is_settled(choice); i++) {
        ElfFile *file = file_search_open(search, places->items[i]);
        if (file && is_debug_file_of(search, file, choice) && is_gain(search, file, choice)) {
            elf_file_close(choice->best);
            choice->best = file;
        } else {
            elf_file_close(file);
        }
    }
    path_list_free(places);
}

static void choose_from_index(FileSearch *search, DebugChoice *choice) {
    PathList places = {0};
    if (!is_settled(choice))
        directory_index_find(search->index, &search->paths->debug, &choice->build_id, &places);
    choose_debug_file(search, &places, choice);
}

ElfFile *file_search_debug_file(FileSearch *search, const Identity *identity, const ElfFile *binary) {
    Cursor link = binary ? elf_file_read_named(binary, ".gnu_debuglink") : (Cursor){0};
    Str name = cursor_string(&link);
    cursor_seek(&link, (link.position + 3) / 4 * 4);
    DebugChoice choice = {binary ? binary->build_id : identity->build_id, cursor_u32(&link),
                          .needs_symbols = !binary || !elf_file_section_of_type(binary, SHT_SYMTAB)};
    if (!choice.build_id.length && !name.len)
        return NULL;
    const char *found_at = binary ? binary->input->name : "";
    (void)file_search_is_new(search, found_at);
    PathList places = {0};
    places_of_debug_file(&places, search->paths, identity, &choice.build_id, found_at, name);
    choose_debug_file(search, &places, &choice);
    choose_from_index(search, &choice);
    return choice.best;
}

BuildId file_search_shared_id(Cursor link) {
    BuildId id = {0};
    (void)cursor_string(&link);
    id.length = (uint8_t)MIN(cursor_left(&link), sizeof id.bytes);
    cursor_copy(&link, id.bytes, id.length);
    return id;
}

ElfFile *file_search_shared_file(FileSearch *search, const ElfFile *debug, Cursor link) {
    BuildId id = file_search_shared_id(link);
    PathList places = {0};
    // A relative name counts from the debug file itself, not from a link to it.
    // realpath would leave a container by way of /proc/PID/root.
    bool is_in_process = str_starts(str_from(debug->input->name), "/proc/");
    char *real_path = is_in_process ? NULL : realpath(debug->input->name, NULL);
    places_of_companion(&places, search->paths, real_path ? real_path : debug->input->name, STR(""),
                        cursor_string(&link), &id);
    free(real_path);
    directory_index_find(search->index, &search->paths->debug, &id, &places);
    ElfFile *found = NULL;
    for (size_t i = 0; i < places.count && !found; i++) {
        ElfFile *file = file_search_open(search, places.items[i]);
        if (file && has_build_id(search, file, &id))
            found = file;
        else
            elf_file_close(file);
    }
    if (found)
        file_search_tell(search, found->input->name, "used for shared debug info");
    path_list_free(&places);
    return found;
}

void file_search_free(FileSearch *search) {
    strpool_free(&search->tried);
    free(search->process_root);
}
