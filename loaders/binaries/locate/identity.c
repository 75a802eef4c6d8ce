#include "loaders/binaries/locate/identity.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

static BuildId without_padding(BuildId id) {
    static const uint8_t zeros[12];
    if (id.length == 20 && memcmp(id.bytes + 8, zeros, 12) == 0)
        id.length = 8;
    else if (id.length == 20 && memcmp(id.bytes + 16, zeros, 4) == 0)
        id.length = 16;
    return id;
}

Identity identity_of(const Recording *recording, const Module *module) {
    Source source = module->source < recording->sources.count ? recording->sources.items[module->source] : (Source){0};
    return (Identity){.kind = module->kind,
                      .flags = module->flags,
                      .build_id = without_padding(module->build_id),
                      .path = recording_text(recording, module->path),
                      .name = recording_text(recording, module->name),
                      .base_symbol = recording_text(recording, module->base_symbol),
                      .base = module->base,
                      .device = module->device,
                      .inode = module->inode,
                      .inode_generation = module->inode_generation,
                      .pdb = module->pdb,
                      .pdb_name = recording_text(recording, module->pdb.name),
                      .image_size = module->image_size,
                      .link_time = module->link_time,
                      .recording_path = recording_text(recording, source.path),
                      .host = recording_text(recording, source.host),
                      .kernel_release = recording_text(recording, source.kernel_release),
                      .architecture = recording_text(recording, source.architecture),
                      .recorded_at = source.recorded_at};
}

Str identity_file_name(const Identity *identity) {
    if (identity->kind == MODULE_KERNEL)
        return STR("vmlinux");
    return identity->kind == MODULE_VDSO ? STR("vdso") : str_basename(str_from(identity->path));
}

void identity_key(const Identity *identity, StrBuf *out) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&identity->build_id, hex);
    strbuf_printf(out, "%d %" PRIx32 " %s %" PRIx64 " %s %s", (int)identity->kind, identity->flags, hex, identity->base,
                  identity->base_symbol, identity->path);
    if (identity->kind == MODULE_PE) {
        strbuf_add(out, (Str){(const char *)identity->pdb.guid, sizeof identity->pdb.guid});
        strbuf_printf(out, " %" PRIx32 " %" PRIx32 " %" PRIx32 "\n%s\n%s\n%s", identity->pdb.age, identity->image_size,
                      identity->link_time, identity->pdb_name, identity->name, identity->recording_path);
    }
    // A build id that the kernel gave settles which file is meant, whatever the circumstances of the recording.
    if (!identity->build_id.length || identity->inode)
        strbuf_printf(out, "\n%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRId64 "\n%s\n%s\n%s", identity->device,
                      identity->inode, identity->inode_generation, identity->recorded_at, identity->host,
                      identity->kernel_release, identity->architecture);
}

void identity_keep(Identity *identity, Arena *arena) {
    const char **texts[] = {&identity->path,           &identity->name,           &identity->pdb_name,
                            &identity->base_symbol,    &identity->recording_path, &identity->host,
                            &identity->kernel_release, &identity->architecture};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_copy(arena, str_from(*texts[i]));
}

bool identity_is_other_host(const Identity *identity) {
    struct utsname here;
    return *identity->host && uname(&here) == 0 && strcmp(identity->host, here.nodename) != 0;
}

bool identity_is_other_kernel(const Identity *identity) {
    struct utsname here;
    return *identity->kernel_release && uname(&here) == 0 && strcmp(identity->kernel_release, here.release) != 0;
}

bool identity_is_of_this_boot(const Identity *identity) {
    struct sysinfo system;
    return *identity->host && !identity_is_other_host(identity) && !identity_is_other_kernel(identity) &&
           sysinfo(&system) == 0 && identity->recorded_at >= time(NULL) - system.uptime;
}

bool identity_excludes_machine(const Identity *identity, uint16_t elf_machine) {
    static const struct {
        const char *prefix;
        uint16_t wide, narrow;
    } families[] = {{"x86", EM_X86_64, EM_386},      {"i386", EM_X86_64, EM_386}, {"i686", EM_X86_64, EM_386},
                    {"aarch64", EM_AARCH64, EM_ARM}, {"arm", EM_AARCH64, EM_ARM}, {"ppc", EM_PPC64, EM_PPC},
                    {"riscv", EM_RISCV, EM_RISCV},   {"s390", EM_S390, EM_S390},  {"mips", EM_MIPS, EM_MIPS}};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (str_starts(str_from(identity->architecture), families[i].prefix))
            return elf_machine != families[i].wide && elf_machine != families[i].narrow;
    return false;
}
