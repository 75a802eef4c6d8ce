// Runs a fuzz target without libFuzzer, on each file and on seeded truncations and mutations of it.
// usage: replay                          lists the targets
//        replay TARGET VARIANTS FILE...  prints how many inputs were run
#include "core/base/hash.h"
#include "loaders/input/input.h"
#include "tests/fuzz/targets.h"

#include <stdio.h>

static void mutate(char *bytes, size_t size, uint64_t seed) {
    static const unsigned char extremes[] = {0, 0xff, 0x7f, 0x80, '\n', '9', 0x1b, ';'};
    for (uint64_t changes = 1 + hash_u64(seed) % 4; changes; changes--) {
        uint64_t random = hash_mix(seed, changes);
        size_t at = (size_t)(random >> 16) % size, length = MIN(size - at, random & 8 ? 4 : 1);
        memset(bytes + at, random & 16 ? extremes[random & 7] : (int)(random >> 8 & 0xff), length);
    }
}

// Variant 0 is the file as it is. The copy has no byte to spare, so that ASan sees a read past its end.
static void run_variant(const char *target, const Input *input, uint64_t variant) {
    bool truncates = variant % 4 == 1 && input->size;
    size_t size = truncates ? (size_t)hash_u64(variant) % input->size : input->size;
    char *bytes = memcpy(memory_alloc(size, 1), input->bytes, size);
    if (variant && size && !truncates)
        mutate(bytes, size, variant);
    target_run(target, (Str){bytes, size});
    free(bytes);
}

int main(int argc, char **argv) {
    uint64_t variants, runs = 0;
    if (argc < 3 || !str_to_u64(str_from(argv[2]), 10, &variants)) {
        for (size_t i = 0; target_name(i); i++)
            puts(target_name(i));
        return argc > 1;
    }
    for (int i = 3; i < argc; i++) {
        Error error;
        Input *input = input_open_regular(argv[i], &error);
        if (!input)
            return 1;
        for (uint64_t variant = 0; variant <= variants; variant++, runs++)
            run_variant(argv[1], input, variant);
        input_close(input);
    }
    printf("%llu\n", (unsigned long long)runs);
    return 0;
}
