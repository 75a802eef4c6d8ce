// Traces in a container: PerfView's .etl.zip, and Visual Studio's .diagsession, which spreads one recording over
// several files, in a zip archive or a compound file.
#include "loaders/formats/etw/compound.h"
#include "loaders/formats/etw/events.h"
#include "loaders/formats/etw/trace.h"
#include "loaders/input/archive.h"

typedef struct {
    const char *container, *remedy; // For when it holds no trace.
    size_t traces, pdbs, skipped;
    bool list_damaged;
    Error first_skip;
} MemberCounts;

// Takes the member, which is NULL if it could not be unpacked, for the reason in `error`.
static void read_member(const Load *load, Trace *trace, Input *member, Error *error, MemberCounts *counts) {
    if (member && member->note)
        builder_note(load->builder, "%s", member->note);
    if (member && trace_read(trace, member, error)) {
        counts->traces++;
    } else if (!counts->skipped++) {
        error_in_file(error, member ? member->name : load->input->name);
        counts->first_skip = *error;
    }
    input_close(member);
}

static bool judge_members(const Load *load, const MemberCounts *counts, Error *error) {
    if (progress_cancelled(load->progress))
        return error_set_cancelled(error);
    if (!counts->traces && !counts->skipped && counts->list_damaged)
        return error_set(error, "copy it again", "the %s is cut short or damaged", counts->container);
    if (!counts->traces && !counts->skipped)
        return error_set(error, counts->remedy, "the %s holds no .etl trace", counts->container);
    if (!counts->traces) {
        *error = counts->first_skip;
        return false;
    }
    if (counts->list_damaged)
        builder_note(load->builder, "The archive's list of members is damaged, so traces may be missing.");
    if (counts->skipped)
        builder_note(load->builder, "%zu of the archive's %zu traces could not be read. The first: %s: %s.",
                     counts->skipped, counts->skipped + counts->traces, counts->first_skip.file,
                     counts->first_skip.what);
    if (counts->pdbs)
        builder_note(load->builder,
                     "The archive also holds PDBs. To use them, unpack it and give --debug-dir their folder.");
    if (counts->traces > 1)
        builder_fact(load->builder, "Traces", "%zu, merged", counts->traces);
    return true;
}

static Sniff zip_sniff(const Input *input) {
    return str_starts(input_head(input), "PK\3\4") ? SNIFF_SURE : SNIFF_NO;
}

static bool zip_load(const Load *load, Error *error) {
    Archive *archive = archive_open(load->input, error);
    if (!archive)
        return false;
    Trace *trace = trace_new(load);
    MemberCounts counts = {.container = "zip archive", .remedy = "unpack it, and open the profile in it"};
    for (const char *name; !progress_cancelled(load->progress) && (name = archive_next(archive));) {
        Error failure = {0};
        counts.pdbs += str_ends_nocase(str_from(name), ".pdb");
        if (str_ends_nocase(str_from(name), ".etl"))
            read_member(load, trace, archive_unpack(archive, load->progress, &failure), &failure, &counts);
    }
    counts.list_damaged = archive_list_damaged(archive);
    bool ok = judge_members(load, &counts, error) && trace_finish(trace, error);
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

static Sniff diagsession_sniff(const Input *input) {
    return str_starts(input_head(input), COMPOUND_MAGIC) ? SNIFF_SURE : SNIFF_NO;
}

// Streams are called E1, E2 and so on, so only its content shows a trace.
static bool diagsession_load(const Load *load, Error *error) {
    Compound *compound = compound_open(load->input, error);
    if (!compound)
        return false;
    Trace *trace = trace_new(load);
    MemberCounts counts = {.container = "compound file",
                           .remedy = "in Visual Studio, profile with CPU Usage; or save a spreadsheet as CSV"};
    size_t others = 0;
    for (const char *name; !progress_cancelled(load->progress) && (name = compound_next(compound));) {
        Error failure = {0};
        EtlHeader header;
        Input *stream = compound_unpack(compound, load->progress, &failure);
        if (!stream || stream->note || etl_read_header(stream, &header)) {
            read_member(load, trace, stream, &failure, &counts);
            continue;
        }
        if (name[0] == 'E')
            others++;
        input_close(stream);
    }
    if (others)
        builder_note(load->builder, "Files of the session that are no traces, or are damaged, are skipped: %zu.",
                     others);
    counts.list_damaged = compound_list_damaged(compound);
    bool ok = judge_members(load, &counts, error) && trace_finish(trace, error);
    trace_free(trace);
    compound_close(compound);
    return ok;
}

const Format diagsession_format = {
    .name = "diagsession",
    .summary = "Visual Studio's .diagsession as a compound file",
    .sniff = diagsession_sniff,
    .load = diagsession_load,
};
