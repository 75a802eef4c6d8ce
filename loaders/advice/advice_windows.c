// Each cause, explained for a profile that was recorded on Windows. Fixed commands are for cmd.exe there.
#include "loaders/advice/advice_case.h"
#include "loaders/binaries/pdb/store.h"

#include "loaders/binaries/pdb/files.h"
#include "loaders/binaries/pdb/identity.h"

#define CARGO_DEBUG "For Rust, set debug = true under [profile.release] in Cargo.toml; for MSVC, use /Zi and /DEBUG."
#define OPEN_THE_TRACE "Or open the .etl file itself, with --debug-dir for the folder of your PDBs."

// Its frames can be named here, given the files.
static bool has_addresses(const Case *subject) {
    return subject->identity.kind == MODULE_PE && subject->looked_up;
}

static const char *pdb_name(Case *subject) {
    if (!subject->module)
        return "its PDB";
    char *name = module_pdb_name(&subject->identity);
    const char *kept = arena_copy(&subject->arena, str_from(name));
    free(name);
    return kept;
}

// In two commands, so that each fits 80 columns.
static void set_symbol_path(Case *subject) {
    case_fixed_command(subject, "set _NT_SYMBOL_PATH=srv*C:\\symbols*" MICROSOFT_SYMBOL_SERVER);
    case_fixed_command(subject, "set _NT_SYMBOL_PATH=C:\\path\\to\\your\\pdbs;%_NT_SYMBOL_PATH%");
}

static void record_with_wpr(Case *subject) {
    case_fixed_command(subject, "wpr -start CPU -filemode");
    case_fixed_command(subject, "wpr -stop trace.etl");
}

static void advise_system_pdb(Case *subject) {
    if (store_is_windows_part(subject->name))
        case_reason(subject, "%s is Microsoft's, and its names are on Microsoft's symbol server.", subject->name);
    else
        case_reason(
            subject,
            "%s lies in one of Windows's folders. Microsoft's symbol server has its names, unless it is another "
            "vendor's: those seldom publish any.",
            subject->name);
    const Identity *module = &subject->identity;
    if (pdb_identity_known(&module->pdb) || (module->link_time && module->image_size)) {
        case_fix(subject, "This downloads the PDBs of all such modules, and keeps them for next time:");
        case_reopen(subject, "--symbol-server", MICROSOFT_SYMBOL_SERVER);
    } else if (has_addresses(subject)) {
        case_fix(subject, "On the machine that recorded, let WPA load symbols with");
        set_symbol_path(subject);
        case_fix(subject, "then copy C:\\symbols here, and open the profile again:");
        case_reopen(subject, "--debug-dir", "symbols");
    } else {
        case_fix(subject, "On Windows, name the symbol server, then load symbols and export again:");
        set_symbol_path(subject);
        case_fix(subject, OPEN_THE_TRACE);
    }
}

static void advise_ngen_pdb(Case *subject) {
    case_reason(subject,
                "%s was compiled from .NET code on the recorded machine, so only that machine can make its PDB.",
                subject->name);
    case_fix(subject, "There, let PerfView add such PDBs to an archive of the trace, and open that:");
    case_fixed_command(subject, "PerfView /zip merge trace.etl");
}

static void advise_pdb_missing(Case *subject) {
    if (store_is_ngen_image(subject->name)) {
        advise_ngen_pdb(subject);
    } else if (store_is_windows_part(subject->name) || subject->provenance.distributed) {
        advise_system_pdb(subject);
    } else if (has_addresses(subject)) {
        case_reason(subject, "The names of %s are in its PDB, %s, which was not found.", subject->name,
                    pdb_name(subject));
        bool installed = subject->provenance.prebuilt;
        case_fix(subject, "Copy %s from %s, and name its folder:", pdb_name(subject),
                 installed ? "the program's publisher, who may have a symbol server" : "the build that was recorded");
        case_reopen(subject, "--debug-dir", "DIR");
        if (!installed)
            case_fix(subject, "If the build made no PDB, rebuild and record again. " CARGO_DEBUG);
    } else {
        case_reason(subject, "The tool that wrote this profile found no PDB that matches %s.", subject->name);
        case_fix(subject, "On Windows, put the folder of that build's PDB on the symbol path, and export again:");
        set_symbol_path(subject);
        case_fix(subject, "If the build made no PDB, rebuild and record again. " CARGO_DEBUG);
    }
}

static void advise_pdb_mismatch(Case *subject) {
    case_reason(subject,
                "A PDB for %s was found, but it is from another build: its GUID or age differs. Its names would be "
                "wrong, so it is not used.",
                subject->name);
    case_fix(subject, "Every link writes a new PDB. Name the folder of the one from the recorded build:");
    case_reopen(subject, "--debug-dir", "DIR");
    case_fix(subject, "If that one is gone, record the present build, and keep its PDB with the trace.");
}

static void advise_unreadable(Case *subject) {
    case_reason(subject, "A file with the name of the PDB of %s was found, but cannot be read as one.", subject->name);
    case_fix(subject, "Check its permissions, or copy it again from the folder that the linker wrote to.");
}

static void advise_gap_in_pdb(Case *subject) {
    case_reason(subject,
                "The PDB of %s has no symbol at these addresses. It may list public functions only, or this code was "
                "compiled without debug information.",
                subject->name);
    if (store_is_windows_part(subject->name)) {
        case_fix(subject, "Microsoft publishes no more names than these. Go by the callers and callees.");
        return;
    }
    subject->rerecord = true;
    case_fix(subject, "Rebuild with debug information, and record again. " CARGO_DEBUG);
}

static void advise_symbols_disabled(Case *subject) {
    case_reason(subject, "Symbol loading was switched off when this profile was exported, so %s has no names.",
                subject->name);
    case_fix(subject, "On Windows, set the symbol path:");
    set_symbol_path(subject);
    case_fix(subject, "Then choose Trace > Load Symbols in WPA, or give -symbols to xperf or wpaexporter, and export "
                      "again. " OPEN_THE_TRACE);
}

static void advise_unmerged(Case *subject) {
    case_reason(subject,
                "The trace was not merged, so it does not say which build of %s ran, nor which PDB has its names.",
                subject->name);
    case_fix(subject, "On the machine that recorded it, before anything is rebuilt, run");
    case_fixed_command(subject, "xperf -merge trace.etl merged.etl");
    case_fix(subject, "and go on with merged.etl. wpr -stop and xperf -d merge by themselves.");
}

static void advise_generated_code(Case *subject) {
    subject->likely = true;
    case_reason(subject, "These addresses lie in no binary. The code was probably generated at run time, as .NET, "
                         "JavaScript, Java and WebAssembly engines do, and no PDB describes it.");
    case_fix(subject, "The names are in the runtime's own events, and the trace has none of .NET's for this process. "
                      "For .NET, record with");
    case_fixed_command(subject, "wpr -start CPU -start DotNET -filemode");
    case_fix(subject, "and open the .etl file. For JavaScript, record with samply.");
    subject->rerecord = true;
}

static void advise_unlisted_method(Case *subject) {
    subject->likely = subject->rerecord = true;
    case_reason(subject, "The trace names this process's .NET methods, and none of them lies here. These are the "
                         "runtime's stubs, which have no names, or methods that were compiled before the trace began.");
    case_fix(subject, "A small share is normal. If it is large, record again, and stop the trace while the program "
                      "still runs, so that the runtime lists all its methods:");
    case_fixed_command(subject, "wpr -start CPU -start DotNET -filemode");
}

static void advise_no_image(Case *subject) {
    subject->rerecord = true;
    case_reason(subject,
                "The profile does not say which binary these addresses lie in. Its image events are missing, or "
                "the code was made at run time, by the kernel or by an engine such as .NET.");
    case_fix(subject, "Record with image events (xperf's PROC_THREAD+LOADER), as this does:");
    record_with_wpr(subject);
    case_fix(subject, "For .NET, add -start DotNET.");
}

static void advise_unverified(Case *subject) {
    case_reason(subject,
                "The symbols of %s were chosen by file name alone, as the profile does not identify the build. If "
                "they are from another build, these names are wrong.",
                subject->name);
    case_fix(subject, "To be sure, open a merged .etl file or samply's profile: they hold each PDB's GUID and age. An "
                      "unmerged trace is merged, on the machine that recorded it, by");
    case_fixed_command(subject, "xperf -merge trace.etl merged.etl");
}

static void advise_unnamed(Case *subject) {
    case_reason(subject, "The tool that wrote this profile had no name for these frames, and left nothing "
                         "to look one up by. Most often it found no PDB.");
    case_fix(subject, "On Windows, set the symbol path and make the profile again:");
    set_symbol_path(subject);
    case_fix(subject, "Your own program needs a PDB. " CARGO_DEBUG);
}

static void advise_no_stacks(Case *subject) {
    subject->likely = false;
    subject->rerecord = true;
    case_reason(subject, "These samples have no stack: stack walking was off, or its events were lost.");
    case_fix(subject, "Record with stacks (xperf's -stackwalk Profile), as this does:");
    record_with_wpr(subject);
}

static void advise_frame_pointers(Case *subject) {
    subject->likely = subject->rerecord = true;
    case_reason(subject,
                "Windows walks 32-bit stacks by frame pointers. These end in %s, which was probably built without.",
                subject->name);
    case_fix(subject, "Build for 64 bits, or keep frame pointers: /Oy- for MSVC, and for Rust");
    case_fixed_command(subject, "set RUSTFLAGS=-C force-frame-pointers=yes");
}

static void advise_depth_limit(Case *subject) {
    subject->likely = true;
    case_reason(subject, "These stacks are as deep as ETW records, 192 frames, and their outer frames are lost.");
    case_fix(subject, "The limit cannot be raised. Self costs and near callers are right: use the Functions and "
                      "Callers views, or profile an input that recurses less deeply.");
}

static void advise_no_unwind_information(Case *subject) {
    subject->likely = subject->rerecord = true;
    case_reason(subject, "These stacks end in code that lies in no binary. Generated code that registers no "
                         "unwind information stops Windows's stack walk.");
    case_fix(subject, "Use a runtime that registers its code (RtlAddGrowableFunctionTable), or compile ahead of time. "
                      "Self costs and the frames that are left are right.");
}

static void advise_broken_stack(Case *subject) {
    subject->likely = subject->rerecord = true;
    case_reason(subject,
                "These stacks do not reach the start of their thread. Windows stops where unwind information is "
                "paged out, at 32-bit code without frame pointers, and while a thread starts or ends.");
    case_fix(subject, "A few are normal. For many, keep the kernel's unwind information in memory:");
    case_fixed_command(subject, "wpr -disablepagingexecutive on");
    case_fix(subject, "then restart Windows and record again. Build 32-bit code with /Oy-.");
}

static void (*const ADVISERS[CAUSE_COUNT])(Case *) = {
    [CAUSE_STRIPPED] = advise_pdb_missing,          [CAUSE_FILE_MISSING] = advise_pdb_missing,
    [CAUSE_UNREADABLE] = advise_unreadable,         [CAUSE_BUILD_ID_MISMATCH] = advise_pdb_mismatch,
    [CAUSE_SYMBOL_GAP] = advise_gap_in_pdb,         [CAUSE_JIT_NO_MAP] = advise_generated_code,
    [CAUSE_NO_MAPPING] = advise_no_image,           [CAUSE_PDB_MISSING] = advise_pdb_missing,
    [CAUSE_PDB_MISMATCH] = advise_pdb_mismatch,     [CAUSE_SYMBOLS_DISABLED] = advise_symbols_disabled,
    [CAUSE_UNMERGED_TRACE] = advise_unmerged,       [CAUSE_JIT_MAP_INCOMPLETE] = advise_unlisted_method,
    [CAUSE_GENERATED_CODE] = advise_generated_code, [CAUSE_UNVERIFIED_BINARY] = advise_unverified,
    [CAUSE_NO_CALL_GRAPH] = advise_no_stacks,       [CAUSE_NO_FRAME_POINTERS] = advise_frame_pointers,
    [CAUSE_DEPTH_LIMIT] = advise_depth_limit,       [CAUSE_NO_UNWIND_INFO] = advise_no_unwind_information,
};

void advise_on_windows(Case *subject) {
    // Otherwise another tool looked up the names, and the profile cannot prove why it failed.
    subject->likely = !has_addresses(subject);
    if (ADVISERS[subject->cause])
        ADVISERS[subject->cause](subject);
    else if (cause_class(subject->cause) == CAUSE_CLASS_STACK)
        advise_broken_stack(subject);
    else
        advise_unnamed(subject);
}
