#include "loaders/binaries/pdb/identity.h"

#include <inttypes.h>
#include <stdio.h>

#define GUID_DIGITS 32

// A GUID's first three fields are stored little-endian, and spelled with their high bytes first.
static const uint8_t SPELLING_ORDER[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};

bool pdb_identity_known(const PdbIdentity *identity) {
    static const uint8_t none[sizeof identity->guid];
    return memcmp(identity->guid, none, sizeof none) != 0;
}

bool pdb_identity_equal(const PdbIdentity *a, const PdbIdentity *b) {
    return a->age == b->age && memcmp(a->guid, b->guid, sizeof a->guid) == 0;
}

void pdb_identity_to_key(const PdbIdentity *identity, char *key) {
    for (size_t i = 0; i < sizeof identity->guid; i++)
        snprintf(key + 2 * i, 3, "%02X", identity->guid[SPELLING_ORDER[i]]);
    snprintf(key + GUID_DIGITS, PDB_KEY_SIZE - GUID_DIGITS, "%" PRIX32, identity->age);
}

bool pdb_identity_from_key(Str key, PdbIdentity *identity) {
    PdbIdentity parsed = {.name = identity->name};
    uint64_t value;
    for (size_t i = 0; i < sizeof parsed.guid; i++) {
        if (!str_to_u64(str_slice(key, 2 * i, 2 * i + 2), 16, &value))
            return false;
        parsed.guid[SPELLING_ORDER[i]] = (uint8_t)value;
    }
    if (!str_to_u64(str_skip(key, GUID_DIGITS), 16, &value) || value > UINT32_MAX)
        return false;
    parsed.age = (uint32_t)value;
    *identity = parsed;
    return true;
}
