#include "loaders/input/archive.h"

#include "core/base/bounds.h"
#include "core/base/cursor.h"

#include <minizip/unzip.h>

#define LONGEST_MEMBER_NAME 1024
#define LARGEST_READ (1u << 20)
#define MEMBER_ENCRYPTED 1u
#define REMEDY "copy the archive again, or unpack it with another tool"

struct Archive {
    const Input *input;
    Cursor file;
    unzFile zip;
    size_t members; // That have been visited.
    bool list_damaged;
    unz_file_info64 member;
    char name[LONGEST_MEMBER_NAME + 1];
    uint64_t unpacked; // By all members, which a hostile archive lets share their bytes.
};

// minizip reads the input's bytes through these.
static voidpf file_open(voidpf context, const void *name, int mode) {
    (void)name, (void)mode;
    return context;
}

static uLong file_read(voidpf context, voidpf stream, void *buffer, uLong size) {
    (void)context;
    size = MIN(size, cursor_left(stream));
    cursor_copy(stream, buffer, size);
    return size;
}

static ZPOS64_T file_tell(voidpf context, voidpf stream) {
    (void)context;
    return ((const Cursor *)stream)->position;
}

static long file_seek(voidpf context, voidpf stream, ZPOS64_T offset, int origin) {
    (void)context;
    Cursor *file = stream;
    offset += origin == ZLIB_FILEFUNC_SEEK_CUR ? file->position : origin == ZLIB_FILEFUNC_SEEK_END ? file->size : 0;
    if (offset > file->size)
        return -1;
    cursor_seek(file, offset);
    return 0;
}

static int file_succeed(voidpf context, voidpf stream) {
    (void)context, (void)stream;
    return 0;
}

Archive *archive_open(const Input *input, Error *error) {
    Archive *archive = memory_zeroed(1, sizeof *archive);
    archive->input = input;
    archive->file = cursor_make(input->bytes, input->size);
    zlib_filefunc64_def functions = {
        .zopen64_file = file_open,
        .zread_file = file_read,
        .ztell64_file = file_tell,
        .zseek64_file = file_seek,
        .zclose_file = file_succeed,
        .zerror_file = file_succeed,
        .opaque = &archive->file,
    };
    archive->zip = unzOpen2_64(input->name, &functions);
    if (archive->zip)
        return archive;
    error_set(error, REMEDY, "the zip archive is cut short or damaged: it does not end with a list of its members");
    free(archive);
    return NULL;
}

const char *archive_next(Archive *archive) {
    int status = archive->members++ ? unzGoToNextFile(archive->zip) : unzGoToFirstFile(archive->zip);
    if (status == UNZ_OK)
        status = unzGetCurrentFileInfo64(archive->zip, &archive->member, archive->name, LONGEST_MEMBER_NAME, NULL, 0,
                                         NULL, 0);
    archive->list_damaged = status != UNZ_OK && status != UNZ_END_OF_LIST_OF_FILE;
    return status == UNZ_OK ? archive->name : NULL;
}

bool archive_list_damaged(const Archive *archive) {
    return archive->list_damaged;
}

static int64_t read_member(void *context, void *buffer, size_t capacity, Error *error) {
    Archive *archive = context;
    size_t start = archive->file.position;
    int size = unzReadCurrentFile(archive->zip, buffer, (unsigned)MIN(capacity, LARGEST_READ));
    if (start < archive->file.position)
        input_release(archive->input, start, archive->file.position);
    archive->unpacked += (uint64_t)MAX(size, 0);
    if (archive->unpacked > LIMIT_UNPACK_GRACE && archive->unpacked / LIMIT_UNPACK_RATIO > archive->file.size) {
        error_set(error, REMEDY, "the archive unpacks to more than the limit");
        return -1;
    }
    // Closing the member is what compares its checksum.
    if (size > 0 || (size == 0 && unzCloseCurrentFile(archive->zip) == UNZ_OK))
        return size;
    error_set(error, REMEDY, "the member %s is damaged", archive->name);
    return -1;
}

Input *archive_unpack(Archive *archive, Progress *progress, Error *error) {
    if (archive->member.flag & MEMBER_ENCRYPTED || unzOpenCurrentFile(archive->zip) != UNZ_OK) {
        error_set(error, "unpack the archive with another tool, and open the .etl file",
                  "the member %s is encrypted, damaged, or packed by another method than deflate", archive->name);
        return NULL;
    }
    char *name = memory_printf("%s (%s)", archive->input->name, archive->name);
    uint64_t packed_size = MIN(archive->member.compressed_size, archive->file.size);
    Input *member = input_from_reader(name, read_member, archive, packed_size, progress, error);
    free(name);
    return member;
}

void archive_close(Archive *archive) {
    unzClose(archive->zip);
    free(archive);
}
