// What a recording says about the file behind a module, and how that compares with this machine.
#pragma once

#include "core/model/recording.h"

// A text that the recording does not give is empty.
typedef struct {
    ModuleKind kind;
    uint32_t flags;
    // Without the zeros with which perf pads a short one. The kernel gives either an id or an inode, so an id beside an
    // inode is that of whatever file perf found at the path when the recording ended.
    BuildId build_id;
    const char *path, *name, *base_symbol;
    uint64_t base, device, inode, inode_generation;
    PdbIdentity pdb; // Without its name, which is the next.
    const char *pdb_name;
    uint32_t image_size, link_time;
    const char *recording_path, *host, *kernel_release, *architecture;
    int64_t recorded_at;
} Identity;

// The texts are borrowed from the recording; they never move.
Identity identity_of(const Recording *recording, const Module *module);

// What the module's file is called, without its directory.
Str identity_file_name(const Identity *identity);

// Adds a text that is the same for two identities exactly if they are equal.
void identity_key(const Identity *identity, StrBuf *out);

// Moves the texts to the arena.
void identity_keep(Identity *identity, Arena *arena);

// These are true only where the recording shows it.
bool identity_is_other_host(const Identity *identity);
bool identity_is_other_kernel(const Identity *identity);
bool identity_is_of_this_boot(const Identity *identity);
bool identity_excludes_machine(const Identity *identity, uint16_t elf_machine);

// Whether stat's inode number is the one that the kernel reported for a mapping. An overlay file system may put the
// number of the layer in its high bits.
static inline bool inode_numbers_agree(uint64_t of_stat, uint64_t of_mapping) {
    return (uint32_t)of_stat == (uint32_t)of_mapping;
}
