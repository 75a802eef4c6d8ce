// Advice on the causes that lie in a Linux module's files.
#include "loaders/advice/advice_case.h"

#include <errno.h>
#include <unistd.h>

static void fix_by_rebuilding(Case *subject) {
    if (subject->provenance.language == LANGUAGE_RUST)
        case_fix(subject,
                 "Set strip = false and debug = \"line-tables-only\" under [profile.release] in Cargo.toml, or "
                 "build once as below, and record again:");
    else if (subject->provenance.language == LANGUAGE_GO)
        case_fix(subject, "Build it without -s and -w in -ldflags, and record again:");
    else
        case_fix(subject, "Build it with -g, without -s and without running strip, and record again:");
    case_rebuild(subject, REBUILD_WITH_LINES);
}

void advise_stripped(Case *subject) {
    static const char *const languages[LANGUAGE_COUNT] = {[LANGUAGE_UNKNOWN] = "",
                                                          [LANGUAGE_C] = "",
                                                          [LANGUAGE_CPP] = "",
                                                          [LANGUAGE_RUST] = ", built by rustc,",
                                                          [LANGUAGE_GO] = ", built by Go,",
                                                          [LANGUAGE_OCAML] = "",
                                                          [LANGUAGE_D] = "",
                                                          [LANGUAGE_PASCAL] = ""};
    const ElfFile *file = binary_file(subject->binary);
    Package package = subject->provenance.package;
    if (package.name.len)
        case_reason(subject, "%s comes from the package %.*s, which is stripped of its symbols.", subject->name,
                    STR_ARG(package.name));
    else if (subject->provenance.distributed)
        case_reason(subject, "%s is one of the distribution's files, which are stripped of their symbols.",
                    subject->name);
    else
        case_reason(subject, "%s%s has been stripped of its symbols, and belongs to no package.", subject->name,
                    languages[subject->provenance.language]);
    case_reason(subject, "No debug file for it was found, so only the functions that it exports have names.");

    Str link = file ? elf_string_at(elf_file_read_named(file, ".gnu_debuglink"), 0) : STR("");
    if (subject->provenance.distributed) {
        case_install_debug_package(subject);
    } else if (link.len) {
        case_fix(subject, "Its symbols were moved to a file named %.*s. Say where that is:", STR_ARG(link));
        case_reopen(subject, "--debug-dir", "DIR");
    } else if (subject->provenance.prebuilt) {
        case_fix(subject, "It was installed ready-built. If its publisher offers debug symbols for this build, say "
                          "where you put them; otherwise build it from source with debug info:");
        case_reopen(subject, "--debug-dir", "DIR");
    } else {
        fix_by_rebuilding(subject);
        if (binary_build_id(subject->binary).length) {
            case_fix(subject, "If you kept an unstripped copy of this very build, no new recording is needed:");
            case_reopen(subject, "--debug-dir", "DIR");
        }
    }
    case_offer_debuginfod(subject);
}

static void advise_other_host(Case *subject) {
    case_reason(subject, "The recording was made on %s, and that machine's %s is not on this one.",
                subject->identity.host, subject->identity.path);
    case_fix(subject, "Copy the file here and say where it is:");
    case_reopen(subject, "--debug-dir", "DIR");
    case_fix(subject, "Or name a directory that holds that machine's or container's whole file system:");
    case_reopen(subject, "--sysroot", "DIR");
    if (!subject->identity.build_id.length)
        return;
    case_fix(subject, "Or run `perf archive` on that machine, which packs every file that the recording needs:");
    case_reopen(subject, "--debug-dir", "perf.data.tar.bz2");
}

// While a container runs, its files are found through /proc, which shows another user's processes only to root.
static void fix_with_container(Case *subject) {
    case_fix(subject,
             "A container's files are found while it runs, if you may read its /proc/PID/root. For one that has "
             "ended, name a directory that holds its file system:");
    case_reopen(subject, "--sysroot", "DIR");
}

static void advise_file_missing(Case *subject) {
    if (subject->identity.flags & MODULE_DELETED)
        case_reason(subject, "%s had been deleted or replaced while the program ran.", subject->identity.path);
    else
        case_reason(subject, "%s is not there: it was deleted or moved, or it lies in a container.",
                    subject->identity.path);
    case_fix(subject, "Say which directory holds a copy of it:");
    case_reopen(subject, "--debug-dir", "DIR");
    fix_with_container(subject);
}

static void advise_other_build(Case *subject) {
    bool distributed = subject->provenance.distributed;
    case_reason(subject,
                "%s is not the build that was recorded: it has been %s since, or the program ran in a container.",
                subject->identity.path, distributed ? "upgraded" : "rebuilt");
    case_reason(subject, "Its names would be wrong, so they are not used.");
    case_fix(subject,
             "Record again. Without -N, perf keeps a copy of each binary in ~/.debug, which outlasts the next %s:",
             distributed ? "upgrade" : "build");
    case_record(subject, (RecordingChange){0});
    case_fix(subject,
             "If you still have the old file, or the container's root for --sysroot, no new recording is needed:");
    case_reopen(subject, "--debug-dir", "DIR");
}

static const char *denied_path(Case *subject) {
    const char *sysroot = subject->paths->sysroot, *path = subject->identity.path;
    const char *inside = sysroot ? arena_printf(&subject->arena, "%s%s", sysroot, path) : path;
    return access(inside, R_OK) != 0 && errno == EACCES ? inside : path;
}

// A directory that is closed, such as another user's home, should stay so.
static void advise_unreadable(Case *subject) {
    const char *path = denied_path(subject), *word = case_path(subject, path);
    if (access(path, F_OK) == 0) {
        case_reason(subject, "This user may not read %s.", path);
        case_fix(subject, "Make it readable:");
        case_command(subject, "sudo chmod a+r %s", word);
        return;
    }
    case_reason(subject, "This user may not enter a directory on the way to %s.", path);
    case_fix(subject, "Have root make a copy that you can read, and say where it is:");
    case_command(subject, "sudo install -D -m 644 -t symbols %s", word);
    case_reopen(subject, "--debug-dir", "symbols");
}

void advise_absent_file(Case *subject) {
    Cause cause = binary_cause(subject->binary);
    if (cause == CAUSE_UNREADABLE)
        advise_unreadable(subject);
    else if (identity_is_other_host(&subject->identity))
        advise_other_host(subject);
    else if (cause == CAUSE_BUILD_ID_MISMATCH)
        advise_other_build(subject);
    else
        advise_file_missing(subject);
    case_offer_debuginfod(subject);
}

void advise_symbol_gap(Case *subject) {
    subject->likely = true;
    if (binary_cause(subject->binary) == CAUSE_UNVERIFIED_BINARY) {
        case_reason(subject, "No symbol of %s covers these addresses.", subject->name);
        advise_unverified_binary(subject);
        return;
    }
    case_reason(
        subject,
        "%s has a symbol table, but no symbol covers these addresses. Its local symbols may have been "
        "discarded, or this is assembly without a size, code that the linker made, or a stripped static library.",
        subject->name);
    if (subject->provenance.distributed) {
        case_install_debug_package(subject);
        return;
    }
    case_fix(subject,
             "Link it without -x (--discard-all), do not run strip -x on it, give assembly functions .type and "
             ".size, and record again. Debug info names such code too:");
    case_rebuild(subject, REBUILD_WITH_LINES);
}

static void advise_shadowed(Case *subject) {
    case_reason(subject,
                "The file at %s is not the one that ran: its device or inode differs. The program ran in a container, "
                "or the file was replaced during the recording. Unless both are the same build, these names are wrong.",
                subject->identity.path);
    case_fix(subject, "Say which directory holds a copy of the file that ran:");
    case_reopen(subject, "--debug-dir", "DIR");
    fix_with_container(subject);
    case_fix(subject, "A new recording can have the kernel give each file's build id, which leaves no doubt:");
    case_record(subject, (RecordingChange){.options = "--buildid-mmap"});
    subject->rerecord = false;
}

void advise_unverified_binary(Case *subject) {
    subject->likely = true;
    if (binary_is_shadowed(subject->binary) && strcmp(binary_path(subject->binary), subject->identity.path) == 0) {
        advise_shadowed(subject);
        return;
    }
    case_reason(subject,
                "The recording has no build id for %s, and the file cannot be shown to be the one that ran. If it "
                "has changed since, these names are wrong.",
                subject->name);
    case_fix(subject, "Record again, with a build id for every file:");
    case_record(subject, (RecordingChange){.options = "--buildid-mmap"});
    if (!binary_build_id(subject->binary).length && !subject->provenance.distributed) {
        case_fix(subject, "This file has no build id at all, so first link it with one:");
        case_rebuild(subject, REBUILD_WITH_BUILD_ID);
    }
}

void advise_incomplete_debug_info(Case *subject) {
    DebugInfo *info = binary_debug_info(subject->binary);
    Cursor link = info ? elf_file_read_named(binary_debug_file(subject->binary), ".gnu_debugaltlink") : (Cursor){0};
    size_t missing = info ? debug_info_missing_parts(info, &subject->evidence) : 0;
    if (link.size && !binary_shared_file(subject->binary)) {
        case_reason(
            subject,
            "dwz moved part of the debug info of %s to %.*s, which was not found, so inline frames are missing.",
            subject->name, STR_ARG(elf_string_at(link, 0)));
        case_fix(subject, "Install the debug package that holds that file, or say where it is:");
        case_reopen(subject, "--debug-dir", "DIR");
    } else if (missing) {
        case_reason(subject,
                    "%s was built with split DWARF, and %zu of the .dwo files that it needs here %s not found, so "
                    "inline frames are missing.",
                    subject->name, missing, missing == 1 ? "was" : "were");
        case_fix(subject, "Say which directory holds the .dwo files of this build, or its .dwp file:");
        case_reopen(subject, "--debug-dir", "DIR");
    } else {
        case_reason(
            subject,
            "The debug info of %s is damaged, or in a form that is not known, so inline frames and lines are missing.",
            subject->name);
        case_fix(subject, "Replace the file that the evidence names as used with a fresh copy of the same build.");
    }
}
