#include "loaders/binaries/binaries.h"

#include "loaders/binaries/locate/perf_cache.h"

#include <errno.h>

struct Binaries {
    atomic_uint references;
    SearchPaths paths;
    DirectoryIndex index;

    pthread_mutex_t lock;
    StrPool keys;
    VEC(Binary *) binaries; // For each key.

    pthread_mutex_t lists_lock;
    StrPool list_paths;
    VEC(Kallsyms *) lists; // For each path.
};

Binaries *binaries_new(const SearchPaths *paths) {
    Binaries *binaries = memory_zeroed(1, sizeof *binaries);
    binaries->references = 1;
    binaries->paths = search_paths_copy(paths);
    binaries->paths.configured_cache = perf_cache_configured();
    pthread_mutex_init(&binaries->lock, NULL);
    pthread_mutex_init(&binaries->lists_lock, NULL);
    return binaries;
}

void binaries_unpack_archives(Binaries *binaries, Progress *progress, StrBuf *notes) {
    for (size_t i = 0; i < binaries->paths.debug.count; i++) {
        const char *path = binaries->paths.debug.items[i];
        StrBuf trouble = {0};
        const char *directory = perf_cache_is_archive(path) ? perf_cache_unpack(path, progress, &trouble) : NULL;
        if (directory)
            binaries->paths.unpacked_cache = directory;
        if (trouble.len)
            strbuf_printf(notes, "%s--debug-dir %s: %s.", notes->len ? " " : "", path, strbuf_text(&trouble));
        strbuf_free(&trouble);
    }
}

const SearchPaths *binaries_paths(const Binaries *binaries) {
    return &binaries->paths;
}

Binary *binaries_get(Binaries *binaries, const Recording *recording, const Module *module) {
    Identity identity = identity_of(recording, module);
    StrBuf key = {0};
    identity_key(&identity, &key);
    pthread_mutex_lock(&binaries->lock);
    StrId id = strpool_add(&binaries->keys, strbuf_str(&key));
    if (id > binaries->binaries.count)
        vec_push(&binaries->binaries, binary_new(&identity, &binaries->paths, &binaries->index));
    Binary *binary = binaries->binaries.items[id - 1];
    pthread_mutex_unlock(&binaries->lock);
    strbuf_free(&key);
    return binary;
}

size_t binaries_count(Binaries *binaries) {
    pthread_mutex_lock(&binaries->lock);
    size_t count = binaries->binaries.count;
    pthread_mutex_unlock(&binaries->lock);
    return count;
}

const Kallsyms *binaries_kallsyms(Binaries *binaries, const char *path) {
    pthread_mutex_lock(&binaries->lists_lock);
    StrId id = *path ? strpool_find(&binaries->list_paths, str_from(path)) : NO_ID;
    Kallsyms *list = id == NO_ID ? kallsyms_read(path) : binaries->lists.items[id - 1];
    int error_number = errno;
    if (id == NO_ID && list) {
        (void)strpool_add(&binaries->list_paths, str_from(path));
        vec_push(&binaries->lists, list);
    }
    pthread_mutex_unlock(&binaries->lists_lock);
    errno = error_number;
    return list;
}

Binaries *binaries_retain(Binaries *binaries) {
    atomic_fetch_add(&binaries->references, 1);
    return binaries;
}

void binaries_free(Binaries *binaries) {
    if (!binaries || atomic_fetch_sub(&binaries->references, 1) != 1)
        return;
    for (size_t i = 0; i < binaries->binaries.count; i++)
        binary_free(binaries->binaries.items[i]);
    vec_free(&binaries->binaries);
    strpool_free(&binaries->keys);
    for (size_t i = 0; i < binaries->lists.count; i++)
        kallsyms_free(binaries->lists.items[i]);
    vec_free(&binaries->lists);
    strpool_free(&binaries->list_paths);
    pthread_mutex_destroy(&binaries->lists_lock);
    directory_index_free(&binaries->index);
    search_paths_free(&binaries->paths);
    pthread_mutex_destroy(&binaries->lock);
    free(binaries);
}
