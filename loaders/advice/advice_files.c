#include "loaders/advice/advice_files.h"

#include <errno.h>
#include <unistd.h>

// Cargo strips the debug info that RUSTFLAGS alone asks for.
#define CARGO_WITH_DEBUG_INFO "CARGO_PROFILE_RELEASE_STRIP=false CARGO_PROFILE_RELEASE_DEBUG=line-tables-only"

static const char *quoted_path(Case *subject) {
    return case_quote(subject, str_from(subject->identity.path));
}

// Most packages have NAME-dbgsym in a separate archive. A few have an older NAME-dbg in the main one.
static const char *debian_debug_package(Case *subject, bool *in_main_archive) {
    Str name = subject->provenance.package.name, python = name;
    (void)str_eat(&python, "lib");
    *in_main_archive = true;
    if (str_is(name, "libc6"))
        return "libc6-dbg";
    python = str_slice(python, 0, str_find_char(python, '-'));
    if (str_starts(python, "python3."))
        return arena_printf(&subject->arena, "%.*s-dbg", STR_ARG(python));
    *in_main_archive = false;
    return arena_printf(&subject->arena, "%.*s-dbgsym", STR_ARG(name));
}

static void fix_with_apt(Case *subject) {
    bool in_main_archive;
    const char *package = debian_debug_package(subject, &in_main_archive);
    Str version = subject->provenance.package.version, release = packages_release(subject->packages);
    if (version.len)
        package = arena_printf(&subject->arena, "%s=%.*s", package, STR_ARG(version));
    case_fix(subject, "Install its debug symbols%s:", subject->advice->paths->sysroot ? " inside the sysroot" : "");
    case_command(subject, "sudo apt install %s", case_quote(subject, str_from(package)));
    if (version.len)
        case_fix(subject, "If that version has left the archive, leave it out: apt then upgrades the package too, and "
                          "only new recordings get names.");
    if (in_main_archive)
        return;
    if (packages_distribution(subject->packages) == DISTRIBUTION_UBUNTU)
        case_fix(subject, "If apt does not know that package, add Ubuntu's debug archive (ddebs) to its sources.");
    else
        case_fix(
            subject,
            "If apt does not know that package, add the suite %.*s-debug of the archive debian-debug to its sources.",
            STR_ARG(release.len ? release : STR("unstable")));
}

static void fix_with_package(Case *subject) {
    Distribution distribution = packages_distribution(subject->packages);
    if (subject->provenance.package.name.len) {
        fix_with_apt(subject);
    } else if (distribution == DISTRIBUTION_FEDORA) {
        case_fix(subject, "Install its debug symbols:");
        case_command(subject, "sudo dnf debuginfo-install \"$(rpm -qf %s)\"", quoted_path(subject));
    } else if (distribution == DISTRIBUTION_SUSE) {
        case_fix(subject, "Install its debug symbols, with the debug repository enabled:");
        case_command(subject, "sudo zypper install \"$(rpm -qf --qf '%%{NAME}' %s)-debuginfo\"", quoted_path(subject));
    } else {
        const char *ending = distribution == DISTRIBUTION_ARCH     ? " (NAME-debug)"
                             : distribution == DISTRIBUTION_ALPINE ? " (NAME-dbg)"
                                                                   : "";
        case_fix(subject,
                 "Install the debug package%s for this version of it, or unpack that package and say where:", ending);
        case_reopen(subject, "--debug-dir DIR");
    }
}

static void fix_by_rebuilding(Case *subject) {
    subject->advice->rerecord = true;
    if (subject->provenance.language == LANGUAGE_RUST) {
        case_fix(subject,
                 "Set strip = false and debug = \"line-tables-only\" under [profile.release] in Cargo.toml, or "
                 "build once as below, and record again:");
        case_command(subject, CARGO_WITH_DEBUG_INFO " cargo build --release");
    } else if (subject->provenance.language == LANGUAGE_GO) {
        case_fix(subject, "Build it without -s and -w in -ldflags, and record again:");
        case_command(subject, "go build");
    } else {
        case_fix(subject, "Build it with -g, without -s and without running strip, and record again:");
        case_command(subject, "cc -g ...");
    }
}

void advise_stripped(Case *subject) {
    static const char *const languages[] = {[LANGUAGE_UNKNOWN] = "",
                                            [LANGUAGE_C] = "",
                                            [LANGUAGE_RUST] = ", built by rustc,",
                                            [LANGUAGE_GO] = ", built by Go,"};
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
        fix_with_package(subject);
    } else if (link.len) {
        case_fix(subject, "Its symbols were moved to a file named %.*s. Say where that is:", STR_ARG(link));
        case_reopen(subject, "--debug-dir DIR");
    } else if (subject->provenance.prebuilt) {
        case_fix(subject, "It was installed ready-built. If its publisher offers debug symbols for this build, say "
                          "where you put them; otherwise build it from source with debug info:");
        case_reopen(subject, "--debug-dir DIR");
    } else {
        fix_by_rebuilding(subject);
        if (binary_build_id(subject->binary).length) {
            case_fix(subject, "If you kept an unstripped copy of this very build, no new recording is needed:");
            case_reopen(subject, "--debug-dir DIR");
        }
    }
    case_offer_debuginfod(subject);
}

static void advise_other_host(Case *subject) {
    case_reason(subject, "The recording was made on %s, and that machine's %s is not on this one.",
                subject->identity.host, subject->identity.path);
    case_fix(subject, "Copy the file here and say where it is:");
    case_reopen(subject, "--debug-dir DIR");
    case_fix(subject, "Or name a directory that holds that machine's or container's whole file system:");
    case_reopen(subject, "--sysroot DIR");
    if (subject->identity.build_id.length)
        case_fix(subject,
                 "On that machine, `perf archive` packs every file that the recording needs; unpack it in ~/.debug.");
}

static void advise_file_missing(Case *subject) {
    if (subject->identity.flags & MODULE_DELETED)
        case_reason(subject, "%s had been deleted or replaced while the program ran.", subject->identity.path);
    else
        case_reason(subject, "%s is not there: it was deleted or moved, or it lies in a container.",
                    subject->identity.path);
    case_fix(subject, "Say which directory holds a copy of it:");
    case_reopen(subject, "--debug-dir DIR");
    case_fix(subject, "For a container, give its root, which is /proc/PID/root while it runs:");
    case_reopen(subject, "--sysroot DIR");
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
    case_record(subject, (Retake){0});
    case_fix(subject,
             "If you still have the old file, or the container's root for --sysroot, no new recording is needed:");
    case_reopen(subject, "--debug-dir DIR");
}

static const char *denied_path(Case *subject) {
    const char *sysroot = subject->advice->paths->sysroot, *path = subject->identity.path;
    const char *inside = sysroot ? arena_printf(&subject->arena, "%s%s", sysroot, path) : path;
    return access(inside, R_OK) != 0 && errno == EACCES ? inside : path;
}

// A directory that is closed, such as another user's home, should stay so.
static void advise_unreadable(Case *subject) {
    const char *path = denied_path(subject), *word = case_quote(subject, str_from(path));
    if (access(path, F_OK) == 0) {
        case_reason(subject, "This user may not read %s.", path);
        case_fix(subject, "Make it readable:");
        case_command(subject, "sudo chmod a+r %s", word);
        return;
    }
    case_reason(subject, "This user may not enter a directory on the way to %s.", path);
    case_fix(subject, "Have root make a copy that you can read, and say where it is:");
    case_command(subject, "sudo install -D -m 644 -t symbols %s", word);
    case_reopen(subject, "--debug-dir symbols");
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
    subject->advice->likely = true;
    if (binary_cause(subject->binary) == CAUSE_UNVERIFIED_BINARY) {
        case_reason(subject, "No symbol of %s covers these addresses, and the file may not be the one that ran.",
                    subject->name);
        case_fix(subject, "Record again, with a build id for every file:");
        case_record(subject, (Retake){.options = "--buildid-mmap"});
        return;
    }
    case_reason(
        subject,
        "%s has a symbol table, but no symbol covers these addresses. Its local symbols may have been "
        "discarded, or this is assembly without a size, code that the linker made, or a stripped static library.",
        subject->name);
    if (subject->provenance.distributed) {
        fix_with_package(subject);
        return;
    }
    subject->advice->rerecord = true;
    case_fix(subject,
             "Link it without -x (--discard-all), do not run strip -x on it, give assembly functions .type and "
             ".size, and record again. Debug info names such code too:");
    case_rebuild_with(subject, "-g", CARGO_WITH_DEBUG_INFO);
}

void advise_unverified_binary(Case *subject) {
    subject->advice->likely = true;
    case_reason(subject,
                "The recording has no build id for %s, and the file cannot be shown to be the one that ran. If it "
                "has changed since, these names are wrong.",
                subject->name);
    case_fix(subject, "Record again, with a build id for every file:");
    case_record(subject, (Retake){.options = "--buildid-mmap"});
    if (!binary_build_id(subject->binary).length && !subject->provenance.distributed) {
        case_fix(subject, "This file has no build id at all, so first link it with one:");
        case_rebuild_with(subject, "-Wl,--build-id", "RUSTFLAGS=-Clink-arg=-Wl,--build-id");
    }
}

void advise_incomplete_debug_info(Case *subject) {
    DebugInfo *info = binary_debug_info(subject->binary);
    Cursor link = info ? elf_file_read_named(binary_debug_file(subject->binary), ".gnu_debugaltlink") : (Cursor){0};
    size_t missing = info ? debug_info_missing_parts(info, &subject->advice->evidence) : 0;
    if (link.size && !binary_shared_file(subject->binary)) {
        case_reason(
            subject,
            "dwz moved part of the debug info of %s to %.*s, which was not found, so inline frames are missing.",
            subject->name, STR_ARG(elf_string_at(link, 0)));
        case_fix(subject, "Install the debug package that holds that file, or say where it is:");
        case_reopen(subject, "--debug-dir DIR");
    } else if (missing) {
        case_reason(subject,
                    "%s was built with split DWARF, and %zu of the .dwo files that it needs here %s not found, so "
                    "inline frames are missing.",
                    subject->name, missing, missing == 1 ? "was" : "were");
        case_fix(subject, "Say which directory holds the .dwo files of this build, or its .dwp file:");
        case_reopen(subject, "--debug-dir DIR");
    } else {
        case_reason(
            subject,
            "The debug info of %s is damaged, or in a form that is not known, so inline frames and lines are missing.",
            subject->name);
        case_fix(subject, "Replace the file that the evidence names as used with a fresh copy of the same build.");
    }
}
