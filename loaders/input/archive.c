#include "loaders/input/archive.h"

#include "core/base/bounds.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>

#define REMEDY "copy the archive again, or unpack it with another tool"
#define EXTRACT_BYTES (256u << 10)

struct Archive {
    const Input *input;
    struct archive *reader;
    struct archive_entry *member; // NULL after the last.
    locale_t utf8;                // libarchive drops a name that the locale cannot spell.
    bool started, list_damaged;
    size_t position;   // How far the input has been read.
    uint64_t unpacked; // By all members, which a hostile archive lets share their bytes.
};

static const char *member_name(const Archive *archive) {
    const char *name = archive_entry_pathname(archive->member);
    return name ? name : "";
}

static bool read_header(Archive *archive) {
    locale_t former = uselocale(archive->utf8);
    int status = archive_read_next_header(archive->reader, &archive->member);
    uselocale(former);
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
        return true;
    archive->member = NULL;
    archive->list_damaged |= status != ARCHIVE_EOF;
    return false;
}

static int support_whole_archives(struct archive *reader) {
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_cab(reader);
    return archive_read_support_format_zip_seekable(reader);
}

static bool start_reader(Archive *archive, int (*support)(struct archive *)) {
    archive_read_free(archive->reader);
    archive->reader = archive_read_new();
    return archive->reader && support(archive->reader) == ARCHIVE_OK &&
           archive_read_open_memory(archive->reader, archive->input->bytes, archive->input->size) == ARCHIVE_OK &&
           (read_header(archive) || !archive->list_damaged);
}

Archive *archive_open(const Input *input, Error *error) {
    Archive *archive = memory_zeroed(1, sizeof *archive);
    archive->input = input;
    archive->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (start_reader(archive, support_whole_archives))
        return archive;
    // A zip that has lost the list at its end still has a header before each member.
    archive->list_damaged = true;
    if (start_reader(archive, archive_read_support_format_zip_streamable))
        return archive;
    error_set(error, REMEDY, "the archive is cut short or damaged, or is no zip, tar or cabinet");
    archive_close(archive);
    return NULL;
}

const char *archive_next(Archive *archive) {
    if (archive->started && archive->member)
        read_header(archive);
    archive->started = true;
    bool is_symbolic;
    while (archive->member && archive_entry_filetype(archive->member) != AE_IFREG &&
           !archive_link(archive, &is_symbolic))
        read_header(archive);
    return archive->member ? member_name(archive) : NULL;
}

const char *archive_link(const Archive *archive, bool *is_symbolic) {
    const char *symbolic = archive_entry_symlink(archive->member);
    *is_symbolic = symbolic != NULL;
    return symbolic ? symbolic : archive_entry_hardlink(archive->member);
}

bool archive_list_damaged(const Archive *archive) {
    return archive->list_damaged;
}

static int64_t read_member(void *context, void *buffer, size_t capacity, Error *error) {
    Archive *archive = context;
    int64_t size = archive_read_data(archive->reader, buffer, capacity);
    size_t position = MIN((size_t)archive_filter_bytes(archive->reader, -1), archive->input->size);
    if (archive->position < position)
        input_release(archive->input, archive->position, position);
    archive->position = position;
    if (size < 0) {
        const char *reason = archive_error_string(archive->reader);
        error_set(error, REMEDY, "the member %s is %s (%.*s)", member_name(archive),
                  archive_entry_is_encrypted(archive->member) ? "encrypted" : "damaged",
                  STR_ARG(str_trim(str_from(reason ? reason : "no reason given"))));
        return -1;
    }
    archive->unpacked += (uint64_t)size;
    if (archive->unpacked > LIMIT_UNPACK_GRACE && archive->unpacked / LIMIT_UNPACK_RATIO > archive->input->size) {
        error_set(error, REMEDY, "the archive unpacks to more than the limit of %u times its size", LIMIT_UNPACK_RATIO);
        return -1;
    }
    return size;
}

Input *archive_unpack(Archive *archive, Progress *progress, Error *error) {
    char *name = memory_printf("%s (%s)", archive->input->name, member_name(archive));
    Input *member = input_from_reader(name, read_member, archive, archive->input->size, progress, error);
    free(name);
    return member;
}

bool archive_extract(Archive *archive, FILE *out, Progress *progress, Error *error) {
    char *buffer = memory_alloc(EXTRACT_BYTES, 1);
    int64_t size = 0;
    while (!progress_cancelled(progress)) {
        size = read_member(archive, buffer, EXTRACT_BYTES, error);
        if (size <= 0)
            break;
        fwrite(buffer, 1, (size_t)size, out);
    }
    free(buffer);
    return progress_cancelled(progress) ? error_set_cancelled(error) : size == 0;
}

void archive_close(Archive *archive) {
    archive_read_free(archive->reader);
    if (archive->utf8)
        freelocale(archive->utf8);
    free(archive);
}
