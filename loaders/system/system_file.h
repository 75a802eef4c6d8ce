// Reads the files of /proc, /sys and /etc, whose size says nothing and which cannot always be mapped.
#pragma once

#include "core/base/str.h"

// Adds the file's content. Fails, with errno set, for anything but a regular file.
bool system_file_read(const char *path, StrBuf *out);

// The number that a file holds, such as a sysctl.
bool system_file_number(const char *path, int64_t *number);
