#include "loaders/binaries/unwind/spaces.h"

#include "tests/support/unit.h"

enum {
    ADDRESSES = 64,
    VERSIONS = 400
};

// Each version grows from a random earlier one, as a process does from its parent, and is checked against an array.
TEST(every_space_keeps_its_own_mappings) {
    static ModuleId expected[VERSIONS][ADDRESSES];
    SpaceId ids[VERSIONS] = {0};
    Spaces spaces = {0};
    memset(expected[0], 0xff, sizeof expected[0]);
    for (uint32_t version = 1; version < VERSIONS; version++) {
        uint64_t random = hash_u64(version), start = random % ADDRESSES;
        uint64_t end = MIN(start + (random >> 8) % 12, ADDRESSES);
        size_t parent = version - 1 - (random >> 16) % MIN(version, 3);
        bool unmaps = (random >> 24) % 5 == 0;
        ids[version] = spaces_map(&spaces, ids[parent], start, end, unmaps ? NULL : &(Mapping){.module = version});
        for (size_t at = 0; at < ADDRESSES; at++)
            expected[version][at] = at < start || at >= end ? expected[parent][at] : unmaps ? NO_ID : version;
    }
    for (size_t version = 0; version < VERSIONS; version++) {
        for (size_t at = 0; at < ADDRESSES; at++) {
            MappingId found = spaces_find(&spaces, ids[version], at);
            assert_int_equal(found == NO_ID ? NO_ID : spaces_mapping(&spaces, found)->module, expected[version][at]);
        }
    }
    spaces_free(&spaces);
}

TEST(ranges_in_order_do_not_make_a_list) {
    enum {
        COUNT = 20000
    };
    Spaces spaces = {0};
    SpaceId space = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        space = spaces_map(&spaces, space, 16 * i, 16 * i + 8, &(Mapping){.module = i});
    assert_in_range(spaces.nodes.count, COUNT, 100 * COUNT);
    assert_int_equal(spaces_mapping(&spaces, spaces_find(&spaces, space, 16 * 777 + 7))->module, 777);
    spaces_free(&spaces);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_space_keeps_its_own_mappings),
        cmocka_unit_test(ranges_in_order_do_not_make_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
