#include "loaders/binaries/linux/linux_names.h"

#include "core/base/bounds.h"
#include "loaders/binaries/elf/address_range.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/live_process.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/system/safe_path.h"

#include <errno.h>

// A line of the map that covers the sampled addresses from `first` up to `end`.
typedef struct {
    size_t first, end;
    Str name;
} Claim;

typedef VEC(Claim) Claims;

// `writer` may have put the map in a shared folder, such as /tmp. It is NULL for a place that the user vouches for.
static Input *try_map(FileSearch *search, const char *path, const uid_t *writer) {
    if (!file_search_is_new(search, path))
        return NULL;
    Error error = {0};
    Input *map = writer ? input_open_written_by(path, *writer, &error) : input_open_regular(path, &error);
    if (!map) {
        file_search_tell_failure(search, path, errno);
        return NULL;
    }
    file_search_tell(search, path, "used");
    return map;
}

static Input *find_map(FileSearch *search, const Naming *naming, const uint64_t *addresses) {
    Identity identity = identity_of(naming->recording, naming->module);
    PathList places = {0};
    size_t vouched_for = places_of_jit_map(&places, naming->paths, &identity, naming->module->pid);
    uid_t recorder = safe_owner(identity.recording_path), owner = 0;
    // A process in a container cannot have written the host's /tmp/perf-PID.map, so its own comes before that.
    char *own = live_process_jit_map(naming->module->pid, &identity, addresses, naming->count, &owner);
    Input *map = NULL;
    for (size_t i = 0; i < places.count && !map; i++) {
        if (own && i == places.count - 1)
            map = try_map(search, own, &owner);
        if (!map)
            map = try_map(search, places.items[i], i < vouched_for ? NULL : &recorder);
    }
    free(own);
    path_list_free(&places);
    return map;
}

static bool read_hex(Str *line, uint64_t *value) {
    Str word = str_cut(line, ' ');
    (void)str_eat(&word, "0x");
    return str_to_u64(word, 16, value);
}

static Claims read_claims(const Naming *naming, const Input *map, const uint64_t *addresses) {
    Claims claims = {0};
    for (Str rest = {(const char *)map->bytes, map->size}; rest.len && !progress_cancelled(naming->progress);) {
        Str line = str_cut(&rest, '\n');
        uint64_t start, size;
        if (!read_hex(&line, &start) || !read_hex(&line, &size) || !start || start + size <= start)
            continue;
        Claim claim = {address_rank(addresses, naming->count, sizeof *addresses, start - 1),
                       address_rank(addresses, naming->count, sizeof *addresses, start + size - 1),
                       str_slice(str_trim(line), 0, LIMIT_NAME_BYTES)};
        if (claim.first < claim.end && claim.name.len)
            vec_push(&claims, claim);
    }
    return claims;
}

// For each address, the first claim on it, or the last; or NO_ID. Links over the addresses that are settled keep this
// near linear however the claims overlap.
static uint32_t *settle_claims(const Claims *claims, size_t count, bool last_wins) {
    uint32_t *winners = ids_new(count), *next = memory_alloc(count + 1, sizeof *next);
    for (uint32_t i = 0; i <= count; i++)
        next[i] = i;
    for (size_t step = 0; step < claims->count; step++) {
        size_t index = last_wins ? claims->count - 1 - step : step;
        for (size_t at = claims->items[index].first; at < claims->items[index].end; at = next[at]) {
            if (next[at] == at) {
                winners[at] = (uint32_t)index;
                next[at]++;
            }
            next[at] = next[next[at]];
        }
    }
    free(next);
    return winners;
}

static void name_from_map(Naming *naming, const Input *map, const uint64_t *addresses) {
    Claims claims = read_claims(naming, map, addresses);
    uint32_t *first = settle_claims(&claims, naming->count, false), *last = settle_claims(&claims, naming->count, true);
    Str kept = {0};
    for (size_t i = 0; i < naming->count; i++) {
        if (!claims.count || last[i] == NO_ID) {
            naming->results[i].cause = CAUSE_JIT_MAP_INCOMPLETE;
            continue;
        }
        Str name = claims.items[last[i]].name;
        if (!str_equal(name, kept))
            kept = (Str){arena_copy(&naming->arena, name), name.len};
        bool sure = str_equal(name, claims.items[first[i]].name);
        naming_set_name(naming, i, kept, sure ? CAUSE_NONE : CAUSE_UNVERIFIED_BINARY);
    }
    free(first);
    free(last);
    vec_free(&claims);
}

void jit_name(Naming *naming, Binaries *binaries) {
    FileSearch search = {binaries_paths(binaries), .evidence = &naming->evidence};
    uint64_t *addresses = memory_alloc(naming->count, sizeof *addresses);
    for (size_t i = 0; i < naming->count; i++)
        addresses[i] = naming_address(naming, i);
    Str kept = strpool_str(&naming->recording->strings, naming->module->jit_map);
    if (kept.len)
        file_search_tell(&search, "the map inside the recording", "used");
    Input *map = kept.len ? input_from_memory("map", kept.ptr, kept.len) : find_map(&search, naming, addresses);
    if (map) {
        name_from_map(naming, map, addresses);
        input_close(map);
    } else {
        naming_give_up(naming, search.met_unreadable ? CAUSE_UNREADABLE : CAUSE_JIT_NO_MAP);
    }
    file_search_free(&search);
    free(addresses);
}
