// A read-only mapping of a file that survives the file's shrinking: what was cut off then reads as zeros.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct MappedFile MappedFile;

// `size` must not be 0. The descriptor may be closed afterwards. Returns NULL, with errno set, on failure.
MappedFile *mapping_new(int fd, size_t size);

const uint8_t *mapping_bytes(const MappedFile *mapping);

// Drops the whole pages within [from, to) from memory.
void mapping_release(const MappedFile *mapping, size_t from, size_t to);

// Whether a read has gone past the file's new end.
bool mapping_shrank(const MappedFile *mapping);

void mapping_free(MappedFile *mapping);
