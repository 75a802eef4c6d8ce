// libFuzzer's entry point. PERFWALK_TARGET names the target.
#include "tests/fuzz/targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *name = getenv("PERFWALK_TARGET");
    target_run(name ? name : "input", (Str){(const char *)bytes, size});
    return 0;
}
