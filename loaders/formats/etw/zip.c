// Traces in a zip archive: PerfView's .etl.zip, and Visual Studio's .diagsession, which spreads one recording over
// several files.
#include "loaders/formats/etw/trace.h"
#include "loaders/input/archive.h"

typedef struct {
    size_t traces, pdbs, skipped;
    Error first_skip;
} MemberCounts;

static Sniff zip_sniff(const Input *input) {
    return str_starts(input_head(input), "PK\3\4") ? SNIFF_SURE : SNIFF_NO;
}

static void read_member(const Load *load, Archive *archive, Trace *trace, MemberCounts *counts) {
    Error error = {0};
    Input *member = archive_unpack(archive, load->progress, &error);
    if (member && trace_read(trace, member, &error)) {
        counts->traces++;
    } else if (!counts->skipped++) {
        error_in_file(&error, member ? member->name : load->input->name);
        counts->first_skip = error;
    }
    input_close(member);
}

static bool judge_members(const Load *load, const MemberCounts *counts, bool damaged, Error *error) {
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    if (damaged && !counts->traces && !counts->skipped)
        return error_set(error, "copy the archive again", "the zip archive is cut short or damaged");
    if (!counts->traces && !counts->skipped)
        return error_set(error, "unpack it, and open the profile in it", "the zip archive holds no .etl trace");
    if (!counts->traces) {
        *error = counts->first_skip;
        return false;
    }
    if (counts->skipped)
        builder_note(load->builder, "%zu of the archive's %zu traces could not be read. The first: %s: %s.",
                     counts->skipped, counts->skipped + counts->traces, counts->first_skip.file,
                     counts->first_skip.what);
    if (counts->pdbs && !load->input->path)
        builder_note(load->builder,
                     "The archive also holds PDBs, which are used only when it is opened as a local file.");
    if (counts->traces > 1)
        builder_fact(load->builder, "Traces", "%zu, merged", counts->traces);
    return true;
}

static bool zip_load(const Load *load, Error *error) {
    Archive *archive = archive_open(load->input, error);
    if (!archive)
        return false;
    Trace *trace = trace_new(load);
    MemberCounts counts = {0};
    for (const char *name; !progress_cancelled(load->progress) && (name = archive_next(archive));) {
        counts.pdbs += str_ends_nocase(str_from(name), ".pdb");
        if (str_ends_nocase(str_from(name), ".etl"))
            read_member(load, archive, trace, &counts);
    }
    if (archive_list_damaged(archive))
        builder_note(load->builder, "The archive's list of members is damaged, so traces may be missing.");
    bool ok = judge_members(load, &counts, archive_list_damaged(archive), error) && trace_finish(trace, error);
    trace_free(trace);
    archive_close(archive);
    return ok;
}

const Format zip_format = {
    .name = "zip",
    .summary = "Windows traces in an .etl.zip or a .diagsession",
    .sniff = zip_sniff,
    .load = zip_load,
};
