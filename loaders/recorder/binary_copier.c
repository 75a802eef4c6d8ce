#include "loaders/recorder/binary_copier.h"

#include "core/base/thread.h"
#include "loaders/system/new_file.h"
#include "loaders/system/own_places.h"
#include "loaders/system/safe_path.h"

#include <fcntl.h>
#include <unistd.h>

#define REMEDY "its names last only as long as the file; set PERF_BUILDID_DIR to a folder for copies"

enum {
    PIECE_BYTES = 4 << 20,
    LONGEST_FOLDER = 1024
};

// As perf does: the copy is CACHE/PATH/ID/elf, and CACHE/.build-id/I/D links to its folder.
typedef struct {
    char *path, *folder; // The second is /PATH/ID.
    char id[BUILD_ID_HEX_SIZE];
    ElfFile *source;
    NewFile *target; // NULL until it is begun.
    size_t written;
} Copy;

struct BinaryCopier {
    char *cache; // Or NULL.
    pthread_t thread;
    bool has_thread;

    // The copying thread's, until it has ended.
    bool has_failed;
    Error error;

    pthread_mutex_t lock; // For all that follows.
    pthread_cond_t changed;
    VEC(Copy) waiting;
    bool no_more_come, gives_up;
};

static char *cache_folder(void) {
    const char *named = getenv("PERF_BUILDID_DIR"), *home = own_folder_variable("HOME");
    if (named && *named)
        return memory_strdup(named);
    return home ? memory_printf("%s/.debug", home) : NULL;
}

BinaryCopier *binary_copier_new(void) {
    BinaryCopier *copier = memory_zeroed(1, sizeof *copier);
    copier->cache = cache_folder();
    pthread_mutex_init(&copier->lock, NULL);
    pthread_cond_init(&copier->changed, NULL);
    return copier;
}

// A process chooses the names of its mappings, so none of their parts may lead out of the cache or into its links.
static char *folder_in_cache(const char *path, const char *id) {
    StrBuf folder = {0};
    for (Str rest = str_from(path); rest.len && folder.len < LONGEST_FOLDER;) {
        Str name = str_slice(str_cut(&rest, '/'), 0, NAME_MAX);
        if (str_is(name, ".") || str_is(name, "..") || str_is(name, ".build-id"))
            name = STR("_");
        if (name.len)
            strbuf_printf(&folder, "/%.*s", STR_ARG(name));
    }
    strbuf_printf(&folder, "/%s", id);
    return strbuf_take(&folder);
}

static int make_folder(const BinaryCopier *copier, const char *inside) {
    char *path = memory_printf("%s%s", copier->cache, inside);
    int folder = safe_make_folders(path);
    free(path);
    return folder;
}

static bool is_cached(const BinaryCopier *copier, const Copy *copy) {
    char *path = memory_printf("%s/.build-id/%.2s/%s/elf", copier->cache, copy->id, copy->id + 2);
    ElfFile *cached = elf_file_open(path);
    bool is_same = cached && build_id_equal(&cached->build_id, &copy->source->build_id);
    elf_file_close(cached);
    free(path);
    return is_same;
}

static bool begin_copy(const BinaryCopier *copier, Copy *copy) {
    int folder = make_folder(copier, copy->folder);
    if (folder < 0)
        return false;
    if (own_disk_has_room(folder, copy->source->bytes.size))
        copy->target = new_file_open(folder, "elf", 0600);
    close(folder);
    return copy->target;
}

static bool write_piece(Copy *copy) {
    const Cursor *bytes = &copy->source->bytes;
    size_t wanted = MIN(bytes->size - copy->written, PIECE_BYTES);
    ssize_t length = TEMP_FAILURE_RETRY(write(new_file_descriptor(copy->target), bytes->bytes + copy->written, wanted));
    if (length <= 0)
        return false;
    input_release(copy->source->input, copy->written, copy->written + (size_t)length);
    copy->written += (size_t)length;
    return true;
}

static bool link_copy(const BinaryCopier *copier, const Copy *copy) {
    char *links = memory_printf("/.build-id/%.2s", copy->id), *target = memory_printf("../..%s", copy->folder);
    int folder = make_folder(copier, links);
    bool linked = false;
    if (folder >= 0) {
        (void)unlinkat(folder, copy->id + 2, 0);
        linked = symlinkat(target, folder, copy->id + 2) == 0 || errno == EEXIST;
        close(folder);
    }
    free(links);
    free(target);
    return linked;
}

// A file that is overwritten in place changes under its mapping.
static bool is_unchanged(const ElfFile *file) {
    return memmem(file->bytes.bytes, file->bytes.size, file->build_id.bytes, file->build_id.length) &&
           input_intact(file->input, &(Error){0});
}

static bool fail(BinaryCopier *copier, const Copy *copy, const char *reason) {
    copier->has_failed = true;
    return error_set(&copier->error, REMEDY, "cannot keep a copy of %s in %s: %s", copy->path,
                     copier->cache ? copier->cache : "~/.debug", reason);
}

// Returns whether there is more of it to copy.
static bool advance(BinaryCopier *copier, Copy *copy) {
    static const char overwritten[] = "it was overwritten meanwhile";
    if (!copier->cache)
        return fail(copier, copy, "HOME is not set");
    if (!copy->target && is_cached(copier, copy))
        return false;
    if (!copy->target && !begin_copy(copier, copy))
        return fail(copier, copy, safe_describe(errno));
    if (!write_piece(copy))
        return fail(copier, copy, errno == EFAULT ? overwritten : strerror(errno));
    if (copy->written < copy->source->bytes.size)
        return true;
    if (!is_unchanged(copy->source))
        return fail(copier, copy, overwritten);
    elf_file_close(copy->source);
    copy->source = NULL;
    if (!new_file_replace(copy->target, "elf") || !link_copy(copier, copy))
        fail(copier, copy, safe_describe(errno));
    return false;
}

static void copy_free(Copy *copy) {
    elf_file_close(copy->source);
    new_file_free(copy->target);
    free(copy->path);
    free(copy->folder);
}

static size_t bytes_left(const Copy *copy) {
    return copy->source->bytes.size - copy->written;
}

// The one nearest its end comes first, so that a small file's mount does not wait for a large file.
static bool take_next(BinaryCopier *copier, Copy *copy) {
    pthread_mutex_lock(&copier->lock);
    while (!copier->waiting.count && !copier->no_more_come)
        pthread_cond_wait(&copier->changed, &copier->lock);
    bool found = copier->waiting.count && !copier->gives_up;
    if (found) {
        Copy *best = copier->waiting.items;
        for (size_t i = 1; i < copier->waiting.count; i++)
            if (bytes_left(&copier->waiting.items[i]) < bytes_left(best))
                best = &copier->waiting.items[i];
        *copy = *best;
        *best = vec_pop(&copier->waiting);
    }
    pthread_mutex_unlock(&copier->lock);
    return found;
}

static void enqueue(BinaryCopier *copier, const Copy *copy) {
    pthread_mutex_lock(&copier->lock);
    vec_push(&copier->waiting, *copy);
    pthread_cond_signal(&copier->changed);
    pthread_mutex_unlock(&copier->lock);
}

static void *copy_all(void *argument) {
    BinaryCopier *copier = argument;
    for (Copy copy; take_next(copier, &copy);) {
        if (advance(copier, &copy))
            enqueue(copier, &copy);
        else
            copy_free(&copy);
    }
    return NULL;
}

void binary_copier_add(BinaryCopier *copier, const char *path, ElfFile *file) {
    Copy copy = {.path = memory_strdup(path), .source = file};
    build_id_to_hex(&file->build_id, copy.id);
    copy.folder = folder_in_cache(path, copy.id);
    enqueue(copier, &copy);
    if (!copier->has_thread)
        copier->has_thread = thread_start(&copier->thread, copy_all, copier);
}

static void stop(BinaryCopier *copier, bool gives_up) {
    pthread_mutex_lock(&copier->lock);
    copier->no_more_come = true;
    copier->gives_up = gives_up;
    pthread_cond_signal(&copier->changed);
    pthread_mutex_unlock(&copier->lock);
    if (copier->has_thread)
        pthread_join(copier->thread, NULL);
    copier->has_thread = false;
}

bool binary_copier_finish(BinaryCopier *copier, Error *error) {
    stop(copier, false);
    (void)copy_all(copier); // Where no thread could be had.
    if (copier->has_failed)
        *error = copier->error;
    return !copier->has_failed;
}

void binary_copier_free(BinaryCopier *copier) {
    stop(copier, true);
    for (size_t i = 0; i < copier->waiting.count; i++)
        copy_free(&copier->waiting.items[i]);
    vec_free(&copier->waiting);
    pthread_cond_destroy(&copier->changed);
    pthread_mutex_destroy(&copier->lock);
    free(copier->cache);
    free(copier);
}
