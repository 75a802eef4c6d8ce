#include "loaders/binaries/linux/linux_names.h"

#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <inttypes.h>

#define LIVE_LIST "/proc/kallsyms"

typedef struct {
    Binaries *binaries;
    FileSearch search;
    Identity kernel, module; // The same, unless a kernel module is being named.
    StrBuf module_name;      // As lists spell it; empty for the kernel itself.

    const Kallsyms *list;
    uint64_t shift; // From a location's address to the list's.
    Cause cause;    // A reservation if there is a list, and otherwise why there is none.
} Choice;

// "/lib/modules/6.1/kernel/snd-pcm.ko.xz" and "[snd_pcm]" are both "snd_pcm".
static void add_module_name(StrBuf *out, const char *path) {
    Str name = str_basename(str_from(path));
    (void)str_eat(&name, "[");
    for (size_t i = 0; i < name.len && name.ptr[i] != '.' && name.ptr[i] != ']'; i++)
        strbuf_add_char(out, name.ptr[i] == '-' ? '_' : name.ptr[i]);
}

static BuildId read_build_id(const char *path) {
    StrBuf notes = {0};
    (void)system_file_read(path, &notes);
    Cursor cursor = cursor_make(notes.ptr, notes.len);
    cursor.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    BuildId id = elf_notes_build_id(cursor);
    strbuf_free(&notes);
    return id;
}

static bool refuse(Choice *choice, const char *path, const char *why) {
    file_search_tell(&choice->search, path, "refused: %s", why);
    return false;
}

static bool place_kernel(Choice *choice, const Kallsyms *list, const char *path, bool unmoved) {
    const Identity *kernel = &choice->kernel;
    uint64_t anchor;
    if (!kernel->base)
        return unmoved || refuse(choice, path, "the recording does not say where the kernel lay");
    if (!kallsyms_address(list, *kernel->base_symbol ? kernel->base_symbol : "_text", &anchor))
        return refuse(choice, path, "it lacks the symbol by which the recording places the kernel");
    choice->shift = anchor - kernel->base;
    // The kernel is only ever moved by whole pages.
    return choice->shift % 4096 == 0 || refuse(choice, path, "its addresses are those of another kernel");
}

// A module moves at every load. Only the running kernel can prove that one that lies elsewhere is the same.
static bool place_module(Choice *choice, const Kallsyms *list, const char *path) {
    if (!kallsyms_module_start(list, strbuf_str(&choice->module_name), &choice->shift))
        return refuse(choice, path, "the module is not in it");
    char *notes = memory_printf("/sys/module/%s/notes/.note.gnu.build-id", strbuf_text(&choice->module_name));
    BuildId loaded = strcmp(path, LIVE_LIST) == 0 ? read_build_id(notes) : (BuildId){0};
    free(notes);
    if (loaded.length && choice->module.build_id.length)
        return build_id_equal(&loaded, &choice->module.build_id) || refuse(choice, path, "the module is another build");
    return choice->shift == choice->module.base || refuse(choice, path, "the module lay elsewhere when recorded");
}

// `unmoved` says that the list is of the recorded boot, even if the recording hides the kernel's address.
static bool try_list(Choice *choice, const char *path, bool unmoved) {
    const Kallsyms *list = binaries_kallsyms(choice->binaries, path);
    if (!list) {
        file_search_tell_failure(&choice->search, path, errno);
        return false;
    }
    if (kallsyms_hidden(list)) {
        choice->cause = CAUSE_KERNEL_HIDDEN;
        return refuse(choice, path, "every address in it is zero");
    }
    if (!(choice->module_name.len ? place_module(choice, list, path) : place_kernel(choice, list, path, unmoved)))
        return false;
    file_search_tell(&choice->search, path, "used");
    choice->list = list;
    choice->cause = CAUSE_NONE;
    return true;
}

static bool try_saved_lists(Choice *choice) {
    PathList places = {0};
    places_of_kallsyms(&places, choice->search.paths, &choice->kernel);
    for (size_t i = 0; i < places.count && !try_list(choice, places.items[i], false); i++) {
    }
    path_list_free(&places);
    return choice->list;
}

static bool try_live_list(Choice *choice) {
    const Identity *kernel = &choice->kernel;
    BuildId running = read_build_id("/sys/kernel/notes");
    bool same_boot = identity_is_of_this_boot(kernel), by_id = running.length && kernel->build_id.length;
    if (by_id && !build_id_equal(&running, &kernel->build_id)) {
        char hex[BUILD_ID_HEX_SIZE];
        build_id_to_hex(&running, hex);
        file_search_tell(&choice->search, LIVE_LIST, "refused: the running kernel's build id is %s", hex);
        return false;
    }
    if (!by_id && identity_is_other_kernel(kernel))
        return refuse(choice, LIVE_LIST, "the running kernel is another release");
    if (!by_id && !*kernel->kernel_release)
        return refuse(choice, LIVE_LIST, "the recording does not say which kernel ran");
    if (!try_list(choice, LIVE_LIST, same_boot))
        return false;
    choice->cause = by_id || same_boot ? CAUSE_NONE : CAUSE_UNVERIFIED_BINARY;
    return true;
}

static void choose_list(Choice *choice) {
    const char *given = choice->search.paths->kallsyms;
    choice->cause = choice->module.base ? CAUSE_KERNEL_MISMATCH : CAUSE_KERNEL_HIDDEN;
    if (!(given && try_list(choice, given, true)) && !try_saved_lists(choice))
        (void)try_live_list(choice);
}

static void name_from_list(Naming *naming, const Choice *choice) {
    StrBuf text = {0};
    Str previous = {0}, kept = {0};
    for (size_t i = 0; i < naming->count; i++) {
        Str name;
        uint64_t address = naming_address(naming, i) + choice->shift;
        if (!kallsyms_find(choice->list, address, strbuf_str(&choice->module_name), &name)) {
            naming->results[i].cause = CAUSE_SYMBOL_GAP;
            continue;
        }
        if (name.ptr != previous.ptr) {
            strbuf_truncate(&text, 0);
            demangle(&text, previous = name);
            kept = (Str){arena_copy(&naming->arena, strbuf_str(&text)), text.len};
        }
        naming_set_name(naming, i, kept, choice->cause);
    }
    strbuf_free(&text);
}

// vmlinux adds inline frames and lines to what a symbol list has, but only if it is surely the kernel that ran.
static bool has_usable_image(const Naming *naming, Binary *binary) {
    uint64_t address;
    return !naming->paths->kallsyms && binary_cause(binary) != CAUSE_UNVERIFIED_BINARY &&
           binary_address(binary, naming->module->base, &address);
}

void kernel_name(Naming *naming, Binaries *binaries, const Module *kernel) {
    Binary *binary = binaries_get(binaries, naming->recording, naming->module);
    binary_add_evidence(binary, &naming->evidence);
    if (naming->module->kind == MODULE_KERNEL && has_usable_image(naming, binary)) {
        naming_from_binary(naming, binary);
        return;
    }
    Choice choice = {binaries,
                     {naming->paths, .evidence = &naming->evidence},
                     .module = identity_of(naming->recording, naming->module)};
    choice.kernel = choice.module;
    if (naming->module->kind == MODULE_KERNEL_MODULE) {
        add_module_name(&choice.module_name, choice.module.path);
        choice.kernel.build_id = kernel ? identity_of(naming->recording, kernel).build_id : (BuildId){0};
    }
    choose_list(&choice);
    if (choice.list)
        name_from_list(naming, &choice);
    else
        naming_give_up(naming, choice.cause);
    strbuf_free(&choice.module_name);
    file_search_free(&choice.search);
}
