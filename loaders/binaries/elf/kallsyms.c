#include "loaders/binaries/elf/kallsyms.h"

#include "loaders/binaries/elf/address_range.h"
#include "loaders/system/system_file.h"

#include <errno.h>

#define PAGE_BYTES ((uint64_t)4096)

typedef struct {
    uint64_t address;
    uint32_t start, length; // Of "T name\t[module]" in the text.
} Row;

struct Kallsyms {
    StrBuf text;
    VEC(Row) rows; // By address.
    bool has_zeros;
};

typedef struct {
    bool is_code;
    Str name, module;
} Entry;

static void read_rows(Kallsyms *list) {
    for (Str rest = strbuf_str(&list->text); rest.len;) {
        Str line = str_cut(&rest, '\n');
        uint64_t address;
        if (!str_to_u64(str_cut(&line, ' '), 16, &address) || line.len < 3 || line.ptr[2] == '$')
            continue;
        list->has_zeros |= !address;
        // Absolute symbols, such as the offsets of per-CPU data, are no addresses.
        if (address && line.ptr[0] != 'A' && line.ptr[0] != 'a')
            vec_push(&list->rows, (Row){address, (uint32_t)(line.ptr - list->text.ptr), (uint32_t)line.len});
    }
    address_sort_vec(&list->rows);
}

Kallsyms *kallsyms_read(const char *path) {
    Kallsyms *list = memory_zeroed(1, sizeof *list);
    if (!system_file_read(path, &list->text)) {
        int error_number = errno;
        kallsyms_free(list);
        errno = error_number;
        return NULL;
    }
    read_rows(list);
    return list;
}

static Entry entry_at(const Kallsyms *list, size_t index) {
    Str rest = str_trim((Str){list->text.ptr + list->rows.items[index].start, list->rows.items[index].length});
    Str type = str_cut(&rest, ' ');
    Entry entry = {str_is_nocase(type, "t") || str_is_nocase(type, "w"), .name = rest};
    size_t bracket = str_find_char(rest, '[');
    // A list that was pasted has spaces for the tab.
    if (bracket != STR_NOT_FOUND) {
        entry.name = str_trim(str_slice(rest, 0, bracket));
        rest = str_skip(rest, bracket + 1);
        entry.module = str_cut(&rest, ']');
    }
    return entry;
}

bool kallsyms_hidden(const Kallsyms *list) {
    return list->has_zeros && !list->rows.count;
}

bool kallsyms_address(const Kallsyms *list, const char *name, uint64_t *address) {
    for (size_t i = 0; i < list->rows.count; i++) {
        Entry entry = entry_at(list, i);
        *address = list->rows.items[i].address;
        if (!entry.module.len && str_is(entry.name, name))
            return true;
    }
    return false;
}

bool kallsyms_module_start(const Kallsyms *list, Str module, uint64_t *address) {
    for (size_t i = 0; i < list->rows.count; i++) {
        const Row *row = &list->rows.items[i];
        if (!memchr(list->text.ptr + row->start, '[', row->length))
            continue;
        Entry entry = entry_at(list, i);
        *address = row->address / PAGE_BYTES * PAGE_BYTES;
        if (entry.is_code && str_equal(entry.module, module))
            return true;
    }
    return false;
}

// Symbols such as _etext mark where code ends.
static bool marks_end(Str name) {
    return str_is(name, "_etext") || str_is(name, "_einittext") || str_ends(name, "_text_end");
}

// Of several names for one address this takes the last, as perf does.
bool kallsyms_find(const Kallsyms *list, uint64_t address, Str module, Str *name) {
    size_t rank = address_rank_in(&list->rows, address);
    if (!rank)
        return false;
    Entry entry = entry_at(list, rank - 1);
    uint64_t start = list->rows.items[rank - 1].address;
    if (marks_end(entry.name) && rank > 1 && list->rows.items[rank - 2].address == start)
        entry = entry_at(list, rank - 2);
    // Nothing tells where a module's last function ends, but that its page does.
    bool is_last = rank == list->rows.count || !str_equal(entry_at(list, rank).module, entry.module);
    if (is_last && (!module.len || address / PAGE_BYTES > start / PAGE_BYTES + 1))
        return false;
    *name = entry.name;
    return entry.is_code && str_equal(entry.module, module) && !marks_end(entry.name);
}

void kallsyms_free(Kallsyms *list) {
    if (!list)
        return;
    strbuf_free(&list->text);
    vec_free(&list->rows);
    free(list);
}
