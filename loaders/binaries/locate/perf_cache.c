#include "loaders/binaries/locate/perf_cache.h"

#include "core/base/fatal.h"
#include "core/model/recording.h"
#include "loaders/input/archive.h"
#include "loaders/system/system_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

// perf's syntax is git's: a value may be quoted, and # or ; starts a comment.
static char *config_value(Str text) {
    StrBuf value = {0};
    bool quoted = false;
    for (size_t i = 0; i < text.len && (quoted || !strchr("#;", text.ptr[i])); i++) {
        if (text.ptr[i] == '"')
            quoted = !quoted;
        else
            strbuf_add_char(&value, text.ptr[i]);
    }
    char *trimmed = str_copy(str_trim(strbuf_str(&value)));
    strbuf_free(&value);
    return trimmed;
}

// A later setting replaces an earlier one.
static void read_config(const char *path, char **directory) {
    StrBuf text = {0};
    (void)system_file_read(path, &text);
    bool in_section = false;
    for (Str rest = strbuf_str(&text); rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (str_eat(&line, "["))
            in_section = str_is_nocase(str_cut(&line, ']'), "buildid");
        if (in_section && str_is_nocase(str_trim(str_cut(&line, '=')), "dir")) {
            free(*directory);
            *directory = config_value(line);
        }
    }
    strbuf_free(&text);
}

char *perf_cache_configured(void) {
    char *directory = NULL;
    const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
    read_config(only ? only : "/etc/perfconfig", &directory);
    if (!only && home) {
        char *own = memory_printf("%s/.perfconfig", home);
        read_config(own, &directory);
        free(own);
    }
    return directory;
}

bool perf_cache_is_archive(const char *path) {
    Str name = str_basename(str_from(path));
    return str_contains(name, ".tar.") || str_ends(name, ".tar") || str_ends(name, ".tbz2") || str_ends(name, ".tgz");
}

// It is static so that a signal handler can remove the files.
static struct {
    pthread_mutex_t lock;
    char directory[PATH_MAX];
    pid_t creator;
    StrPool archives; // Those that are unpacked whole.
} unpacked = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void remove_unpacked(void) {
    int directory = unpacked.creator == getpid() ? open(unpacked.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0)
        return;
    struct dirent64 entries[8];
    for (ssize_t size; (size = getdents64(directory, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            (void)unlinkat(directory, entry->d_name, 0);
            at += entry->d_reclen;
        }
    }
    close(directory);
    (void)rmdir(unpacked.directory);
}

static bool make_directory(Error *error) {
    if (unpacked.creator)
        return true;
    const char *parent = getenv("TMPDIR");
    snprintf(unpacked.directory, sizeof unpacked.directory, "%s/perfwalk-archive-XXXXXX",
             parent && *parent ? parent : "/tmp");
    if (!mkdtemp(unpacked.directory))
        return error_set(error, NULL, "there is no place to unpack it: %s", strerror(errno));
    unpacked.creator = getpid();
    fatal_on_exit(remove_unpacked);
    (void)atexit(remove_unpacked);
    return true;
}

// A member is PATH/ID/KIND or, from perf before 4.8, PATH/ID. Returns NULL for any other.
static char *unpacked_path(Str member) {
    static const char *const kinds[] = {"elf", "vdso", "kallsyms", "debug"};
    Str last = str_basename(member), id_text = last;
    const char *kind = "elf";
    if (str_contains(member, "[kernel.kallsyms]"))
        kind = "kallsyms";
    else if (str_contains(member, "[vdso]"))
        kind = "vdso";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (str_is(last, kinds[i]) && member.len > last.len) {
            kind = kinds[i];
            id_text = str_basename(str_slice(member, 0, member.len - last.len - 1));
        }
    }
    BuildId id;
    char hex[BUILD_ID_HEX_SIZE];
    if (!build_id_from_hex(id_text, &id))
        return NULL;
    build_id_to_hex(&id, hex);
    return memory_printf("%s/%s-%s", unpacked.directory, hex, kind);
}

// A file of that name may be mapped already, so it is replaced and not overwritten.
static bool extract(Archive *archive, const char *path, Progress *progress, Error *error) {
    (void)unlink(path);
    FILE *out = fopen(path, "wxe");
    if (!out)
        return error_set(error, NULL, "it cannot be unpacked: %s", strerror(errno));
    bool read = archive_extract(archive, out, progress, error), written = !ferror(out);
    written = fclose(out) == 0 && written;
    if (read && !written)
        error_set(error, NULL, "there is no room to unpack it in %s", unpacked.directory);
    if (!read || !written)
        (void)unlink(path);
    return read && written;
}

// `perf archive --all` puts the usual archive inside another, beside the recording. That is given in `inner`, if it is
// not NULL.
static bool unpack_members(const Input *input, Input **inner, Progress *progress, Error *error) {
    Archive *archive = archive_open(input, error);
    if (!archive)
        return false;
    bool ok = true, is_symbolic;
    size_t count = 0;
    for (const char *name; ok && (name = archive_next(archive));) {
        char *path = archive_link(archive, &is_symbolic) ? NULL : unpacked_path(str_from(name));
        if (path) {
            ok = extract(archive, path, progress, error);
            count++;
        } else if (inner && !*inner && perf_cache_is_archive(name)) {
            *inner = archive_unpack(archive, progress, error);
            ok = *inner != NULL;
        }
        free(path);
    }
    if (ok && archive_list_damaged(archive))
        ok = error_set(error, NULL, "it is damaged or cut short");
    else if (ok && !count && !(inner && *inner))
        ok = error_set(error, NULL, "it was not made by perf archive; unpack it, and name the directory");
    archive_close(archive);
    return ok;
}

static bool unpack_once(const Input *input, Progress *progress, Error *error) {
    char *key = memory_printf("%zu %" PRId64 " %s", input->size, input->modified_at, input->name);
    Input *inner = NULL;
    bool ok = strpool_find(&unpacked.archives, str_from(key)) != NO_ID ||
              (make_directory(error) && unpack_members(input, &inner, progress, error) &&
               (!inner || unpack_members(inner, NULL, progress, error)));
    if (ok)
        (void)strpool_add(&unpacked.archives, str_from(key));
    input_close(inner);
    free(key);
    return ok;
}

const char *perf_cache_unpack(const char *path, Progress *progress, StrBuf *trouble) {
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    if (!input)
        return NULL;
    progress_begin(progress, "Unpacking symbols", 0);
    pthread_mutex_lock(&unpacked.lock);
    if (!unpack_once(input, progress, &error))
        strbuf_add_text(trouble, error.what);
    const char *directory = unpacked.creator ? unpacked.directory : NULL;
    pthread_mutex_unlock(&unpacked.lock);
    input_close(input);
    return directory;
}
