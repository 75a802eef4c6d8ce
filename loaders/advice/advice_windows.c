// Each cause, explained for a profile that was recorded on Windows. Commands are for cmd.exe there, unless they are
// perfwalk's own. None of them holds text from the profile.
#include "loaders/advice/advice_windows.h"
#include "loaders/binaries/pdb/files.h"
#include "loaders/binaries/pdb/identity.h"

#include <ctype.h>

#define SYMBOL_SERVER "https://msdl.microsoft.com/download/symbols"
#define SET_SYMBOL_PATH "  set _NT_SYMBOL_PATH=C:\\path\\to\\your\\pdbs;srv*C:\\symbols*" SYMBOL_SERVER "\n"
#define RECORD_WITH_WPR "  wpr -start CPU -filemode\n  wpr -stop trace.etl"
#define CARGO_DEBUG "For Rust, set debug = true under [profile.release] in Cargo.toml; for MSVC, use /Zi and /DEBUG."
#define OPEN_THE_TRACE "Or open the .etl file itself, with --debug-dir for the folder of your PDBs."

typedef struct {
    Advice *advice;
    const char *module; // Its name, or a phrase that stands for one.
    char *pdb;          // The PDB's file name.
    bool has_addresses; // Its frames can be named here, given the files.
    bool identified;    // The profile says which PDB it needs.
} Case;

// Well-known parts of Windows, for inputs that give no path.
static const char *const SYSTEM_MODULES[] = {
    "advapi32",     "afd",       "bcrypt",     "bcryptprimitives", "clr",
    "clrjit",       "combase",   "coreclr",    "crypt32",          "d3d11",
    "d3d12",        "dwrite",    "dxgi",       "dxgkrnl",          "fltmgr",
    "gdi32",        "gdi32full", "hal",        "kernel32",         "kernelbase",
    "msvcp140",     "msvcp_win", "msvcrt",     "mswsock",          "ndis",
    "netio",        "ntdll",     "ntfs",       "ntkrnlmp",         "ntoskrnl",
    "ole32",        "oleaut32",  "rpcrt4",     "sechost",          "shcore",
    "shell32",      "storport",  "tcpip",      "ucrtbase",         "user32",
    "vcruntime140", "win32k",    "win32kbase", "win32kfull",       "win32u",
    "wow64",        "wow64cpu",  "wow64win",   "ws2_32",
};

static bool has_system_name(const Case *about) {
    Str rest = str_from(about->module), stem = str_cut(&rest, '.');
    for (size_t i = 0; i < COUNT_OF(SYSTEM_MODULES); i++)
        if (str_is_nocase(stem, SYSTEM_MODULES[i]))
            return true;
    return false;
}

// The path from its drive's root on, as a trace spells it either way: C:\Windows or \Device\HarddiskVolume2\Windows.
static Str path_on_drive(const Advice *advice) {
    Str path = str_from(advice->module ? recording_text(advice->recording, advice->module->path) : "");
    (void)str_eat(&path, "\\??\\");
    if (str_eat(&path, "\\Device\\") || str_starts(str_skip(path, 1), ":") || str_starts(path, "\\"))
        (void)str_cut(&path, '\\');
    return path;
}

static bool in_system_folder(const Advice *advice) {
    static const char *const folders[] = {"Windows\\", "SystemRoot\\", "Program Files\\Windows ",
                                          "ProgramData\\Microsoft\\"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (str_starts_nocase(path_on_drive(advice), folders[i]))
            return true;
    return false;
}

static void add_reopen_command(const Case *about, const char *options) {
    strbuf_add_text(&about->advice->fix, "  ");
    advice_add_reopening(about->advice, options);
}

static bool is_plain_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return false;
    return isalnum((unsigned char)name[0]);
}

static void add_download_command(const Case *about) {
    char key[PDB_KEY_SIZE];
    pdb_identity_to_key(&about->advice->module->pdb, key);
    char *file = memory_printf("%s/%s/%s", about->pdb, key, about->pdb);
    strbuf_printf(&about->advice->fix, "  curl -fL --create-dirs -o symbols/%s " SYMBOL_SERVER "/%s\n", file, file);
    free(file);
}

static void advise_system_pdb(const Case *about) {
    Advice *advice = about->advice;
    if (has_system_name(about))
        strbuf_printf(&advice->reason, "%s is Microsoft's, and its names are on Microsoft's symbol server.",
                      about->module);
    else
        strbuf_printf(
            &advice->reason,
            "%s lies in one of Windows's folders. Microsoft's symbol server has its names, unless it is another "
            "vendor's: those seldom publish any.",
            about->module);
    if (about->identified && is_plain_name(about->pdb)) {
        strbuf_add_text(&advice->fix, "Download its PDB from the symbol server, and open the profile again:\n");
        add_download_command(about);
        add_reopen_command(about, "--debug-dir symbols");
        strbuf_add_text(&advice->fix, "\nThe cache folder of a _NT_SYMBOL_PATH on Windows serves as well.");
    } else if (about->has_addresses) {
        strbuf_add_text(&advice->fix, "On the machine that recorded, let WPA load symbols with\n" SET_SYMBOL_PATH
                                      "then copy C:\\symbols here, and open the profile again:\n");
        add_reopen_command(about, "--debug-dir symbols");
    } else {
        strbuf_add_text(
            &advice->fix,
            "On Windows, name the symbol server, then load symbols and export again:\n" SET_SYMBOL_PATH OPEN_THE_TRACE);
    }
}

static void advise_pdb_missing(const Case *about) {
    Advice *advice = about->advice;
    if (has_system_name(about) || in_system_folder(advice)) {
        advise_system_pdb(about);
    } else if (about->has_addresses) {
        strbuf_printf(&advice->reason, "The names of %s are in its PDB, %s, which was not found.", about->module,
                      about->pdb);
        bool installed = str_starts_nocase(path_on_drive(advice), "Program Files");
        strbuf_printf(&advice->fix, "Copy %s from %s, and name its folder:\n", about->pdb,
                      installed ? "the program's publisher, who may have a symbol server"
                                : "the build that was recorded");
        add_reopen_command(about, "--debug-dir DIR");
        if (!installed)
            strbuf_add_text(&advice->fix, "\nIf the build made no PDB, rebuild and record again. " CARGO_DEBUG);
    } else {
        strbuf_printf(&advice->reason, "The tool that wrote this profile found no PDB that matches %s.", about->module);
        strbuf_add_text(&advice->fix,
                        "On Windows, put the folder of that build's PDB on the symbol path, and export "
                        "again:\n" SET_SYMBOL_PATH "If the build made no PDB, rebuild and record again. " CARGO_DEBUG);
    }
}

static void advise_pdb_mismatch(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason,
                  "A PDB for %s was found, but it is from another build: its GUID or age differs. Its names would be "
                  "wrong, so it is not used.",
                  about->module);
    strbuf_add_text(&advice->fix, "Every link writes a new PDB. Name the folder of the one from the recorded build:\n");
    add_reopen_command(about, "--debug-dir DIR");
    strbuf_add_text(&advice->fix, "\nIf that one is gone, record the present build, and keep its PDB with the trace.");
}

static void advise_unreadable(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason, "A file with the name of the PDB of %s was found, but cannot be read as one.",
                  about->module);
    strbuf_add_text(&advice->fix, "Check its permissions, or copy it again from the folder that the linker wrote to.");
}

static void advise_symbol_gap(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason,
                  "The PDB of %s has no symbol at these addresses. It may list public functions only, or this code was "
                  "compiled without debug information.",
                  about->module);
    if (has_system_name(about)) {
        strbuf_add_text(&advice->fix, "Microsoft publishes no more names than these. Go by the callers and callees.");
        return;
    }
    advice->rerecord = true;
    strbuf_add_text(&advice->fix, "Rebuild with debug information, and record again. " CARGO_DEBUG);
}

static void advise_symbols_disabled(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason,
                  "Symbol loading was switched off when this profile was exported, so %s has no names.", about->module);
    strbuf_add_text(&advice->fix, "On Windows, set the symbol path:\n" SET_SYMBOL_PATH
                                  "Then choose Trace > Load Symbols in WPA, or give -symbols to xperf or wpaexporter, "
                                  "and export again. " OPEN_THE_TRACE);
}

static void advise_unmerged(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason,
                  "The trace was not merged, so it does not say which build of %s ran, nor which PDB has its names.",
                  about->module);
    strbuf_add_text(&advice->fix, "On the machine that recorded it, before anything is rebuilt, run\n"
                                  "  xperf -merge trace.etl merged.etl\n"
                                  "and go on with merged.etl. wpr -stop and xperf -d merge by themselves.");
}

static void advise_generated_code(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = true;
    strbuf_add_text(&advice->reason,
                    "These addresses lie in no binary. The code was probably generated at run time, as .NET, "
                    "JavaScript, Java and WebAssembly engines do, and no PDB describes it.");
    strbuf_add_text(&advice->fix,
                    "The names are in the runtime's own events, which perfwalk does not read. For .NET, record with\n"
                    "  wpr -start CPU -start DotNET -filemode\n"
                    "and export the stacks from WPA or PerfView. For JavaScript, record with samply.");
    advice->rerecord = true;
}

static void advise_no_mapping(const Case *about) {
    Advice *advice = about->advice;
    advice->rerecord = true;
    strbuf_add_text(&advice->reason,
                    "The profile does not say which binary these addresses lie in. Its image events are missing, or "
                    "the code was made at run time, by the kernel or by an engine such as .NET.");
    strbuf_add_text(&advice->fix,
                    "Record with image events (xperf's PROC_THREAD+LOADER), as this does:\n" RECORD_WITH_WPR
                    "\nFor .NET, add -start DotNET, and export the stacks from WPA or PerfView.");
}

static void advise_unverified(const Case *about) {
    Advice *advice = about->advice;
    strbuf_printf(&advice->reason,
                  "The symbols of %s were chosen by file name alone, as the profile does not identify the build. If "
                  "they are from another build, these names are wrong.",
                  about->module);
    strbuf_add_text(&advice->fix, "To be sure, open a merged .etl file or samply's profile: they hold each PDB's GUID "
                                  "and age. An unmerged trace is merged, on the machine that recorded it, by\n"
                                  "  xperf -merge trace.etl merged.etl");
}

static void advise_unnamed(const Case *about) {
    Advice *advice = about->advice;
    strbuf_add_text(&advice->reason, "The tool that wrote this profile had no name for these frames, and left nothing "
                                     "to look one up by. Most often it found no PDB.");
    strbuf_add_text(&advice->fix, "On Windows, set the symbol path and make the profile again:\n" SET_SYMBOL_PATH
                                  "Your own program needs a PDB. " CARGO_DEBUG);
}

static void advise_no_stacks(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = false;
    advice->rerecord = true;
    strbuf_add_text(&advice->reason, "These samples have no stack: stack walking was off, or its events were lost.");
    strbuf_add_text(&advice->fix, "Record with stacks (xperf's -stackwalk Profile), as this does:\n" RECORD_WITH_WPR);
}

static void advise_frame_pointers(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = advice->rerecord = true;
    strbuf_printf(&advice->reason,
                  "Windows walks 32-bit stacks by frame pointers. These end in %s, which was probably built without.",
                  about->module);
    strbuf_add_text(&advice->fix, "Build for 64 bits, or keep frame pointers: /Oy- for MSVC, and for Rust\n"
                                  "  set RUSTFLAGS=-C force-frame-pointers=yes");
}

static void advise_depth_limit(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = true;
    strbuf_add_text(&advice->reason,
                    "These stacks are as deep as ETW records, 192 frames, and their outer frames are lost.");
    strbuf_add_text(&advice->fix,
                    "The limit cannot be raised. Self costs and near callers are right: use the Functions "
                    "and Callers views, or profile an input that recurses less deeply.");
}

static void advise_no_unwind_information(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = advice->rerecord = true;
    strbuf_add_text(&advice->reason,
                    "These stacks end in code that lies in no binary. Generated code that registers no "
                    "unwind information stops Windows's stack walk.");
    strbuf_add_text(&advice->fix,
                    "Use a runtime that registers its code (RtlAddGrowableFunctionTable), or compile ahead "
                    "of time. Self costs and the frames that are left are right.");
}

static void advise_broken_stack(const Case *about) {
    Advice *advice = about->advice;
    advice->likely = advice->rerecord = true;
    strbuf_add_text(&advice->reason,
                    "These stacks do not reach the start of their thread. Windows stops where unwind information is "
                    "paged out, at 32-bit code without frame pointers, and while a thread starts or ends.");
    strbuf_add_text(&advice->fix, "A few are normal. For many, keep the kernel's unwind information in memory:\n"
                                  "  wpr -disablepagingexecutive on\n"
                                  "then restart Windows and record again. Build 32-bit code with /Oy-.");
}

static void (*const ADVISERS[CAUSE_COUNT])(const Case *) = {
    [CAUSE_STRIPPED] = advise_pdb_missing,
    [CAUSE_FILE_MISSING] = advise_pdb_missing,
    [CAUSE_UNREADABLE] = advise_unreadable,
    [CAUSE_BUILD_ID_MISMATCH] = advise_pdb_mismatch,
    [CAUSE_SYMBOL_GAP] = advise_symbol_gap,
    [CAUSE_JIT_NO_MAP] = advise_generated_code,
    [CAUSE_NO_MAPPING] = advise_no_mapping,
    [CAUSE_PDB_MISSING] = advise_pdb_missing,
    [CAUSE_PDB_MISMATCH] = advise_pdb_mismatch,
    [CAUSE_SYMBOLS_DISABLED] = advise_symbols_disabled,
    [CAUSE_UNMERGED_TRACE] = advise_unmerged,
    [CAUSE_GENERATED_CODE] = advise_generated_code,
    [CAUSE_UNVERIFIED_BINARY] = advise_unverified,
    [CAUSE_NO_CALL_GRAPH] = advise_no_stacks,
    [CAUSE_NO_FRAME_POINTERS] = advise_frame_pointers,
    [CAUSE_DEPTH_LIMIT] = advise_depth_limit,
    [CAUSE_NO_UNWIND_INFO] = advise_no_unwind_information,
};

// A module has evidence if, and only if, it had addresses to look up.
static Case case_make(Advice *advice) {
    const Module *module = advice->module;
    if (!module)
        return (Case){.advice = advice, .module = "this code", .pdb = memory_strdup("its PDB")};
    Identity identity = identity_of(advice->recording, module);
    return (Case){
        .advice = advice,
        .module = recording_text(advice->recording, module->name),
        .pdb = module_pdb_name(&identity),
        .has_addresses = module->kind == MODULE_PE && advice->evidence.len,
        .identified = pdb_identity_known(&module->pdb),
    };
}

void windows_advise(Advice *advice) {
    Case about = case_make(advice);
    // Otherwise another tool looked up the names, and the profile cannot prove why it failed.
    advice->likely = !about.has_addresses;
    if (ADVISERS[advice->cause])
        ADVISERS[advice->cause](&about);
    else if (cause_class(advice->cause) == CAUSE_CLASS_STACK)
        advise_broken_stack(&about);
    else
        advise_unnamed(&about);
    free(about.pdb);
}
