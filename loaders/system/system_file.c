#include "loaders/system/system_file.h"

#include "core/base/bounds.h"
#include "loaders/system/safe_path.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool system_file_read(const char *path, StrBuf *out) {
    struct stat status;
    int descriptor = safe_open(path, &status);
    if (descriptor < 0)
        return false;
    char block[65536];
    ssize_t length = 0;
    for (uint64_t total = 0; total < LIMIT_UNPACK_GRACE; total += (uint64_t)length) {
        length = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block));
        if (length <= 0)
            break;
        strbuf_add(out, (Str){block, (size_t)length});
    }
    int error_number = length > 0 ? EFBIG : errno;
    close(descriptor);
    errno = error_number;
    return length == 0;
}

bool system_file_number(const char *path, int64_t *number) {
    StrBuf text = {0};
    char *end = NULL;
    if (system_file_read(path, &text))
        *number = strtoll(strbuf_text(&text), &end, 10);
    bool found = end && end != strbuf_text(&text);
    strbuf_free(&text);
    return found;
}
