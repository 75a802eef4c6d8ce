#include "loaders/input/mapping.h"

#include "core/base/fatal.h"
#include "core/base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

struct MappedFile {
    _Atomic(uint8_t *) bytes;
    atomic_size_t size;
    atomic_bool in_use, shrank;
    struct MappedFile *next;
};

// The signal handler walks this list without a lock, so entries are only ever added to it, and are used again.
static _Atomic(MappedFile *) mappings;
static uintptr_t page_size;

static void on_bus_error(int signal_number, siginfo_t *info, __attribute__((unused)) void *context) {
    for (MappedFile *mapping = mappings; mapping && info->si_code > 0; mapping = mapping->next) {
        uint8_t *bytes = mapping->bytes;
        size_t offset = (uintptr_t)info->si_addr - (uintptr_t)bytes, size = mapping->size;
        if (!bytes || offset >= size)
            continue;
        offset -= offset % page_size;
        mapping->shrank = true;
        if (mmap(bytes + offset, size - offset, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
            MAP_FAILED)
            return;
    }
    fatal_raise(signal_number);
}

static void find_page_size(void) {
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
}

static MappedFile *claim_entry(void) {
    for (MappedFile *mapping = mappings; mapping; mapping = mapping->next)
        if (!atomic_exchange(&mapping->in_use, true))
            return mapping;
    MappedFile *mapping = memory_zeroed(1, sizeof *mapping);
    mapping->in_use = true;
    mapping->next = mappings;
    while (!atomic_compare_exchange_weak(&mappings, &mapping->next, mapping))
        continue;
    return mapping;
}

MappedFile *mapping_new(int fd, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_page_size);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    MappedFile *mapping = claim_entry();
    mapping->shrank = false;
    mapping->size = size;
    mapping->bytes = bytes;
    return mapping;
}

const uint8_t *mapping_bytes(const MappedFile *mapping) {
    return mapping->bytes;
}

void mapping_release(const MappedFile *mapping, size_t from, size_t to) {
    from = (from + page_size - 1) / page_size * page_size;
    to = to >= mapping->size ? mapping->size : to / page_size * page_size;
    if (from < to)
        madvise(mapping->bytes + from, to - from, MADV_DONTNEED);
}

bool mapping_shrank(const MappedFile *mapping) {
    return mapping->shrank;
}

void mapping_free(MappedFile *mapping) {
    if (!mapping)
        return;
    munmap(atomic_exchange(&mapping->bytes, NULL), mapping->size);
    mapping->in_use = false;
}
