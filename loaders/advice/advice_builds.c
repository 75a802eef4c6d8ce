// How to build the user's own module differently, in the words of the tool that built it.
#include "loaders/advice/advice_case.h"

static const struct {
    const char *compiler, *rustc;
} FLAGS[] = {
    [REBUILD_WITH_LINES] = {"-g", "-g"},
    [REBUILD_WITH_FRAME_POINTERS] = {"-fno-omit-frame-pointer", "-Cforce-frame-pointers=yes"},
    [REBUILD_WITH_UNWIND_TABLES] = {"-fasynchronous-unwind-tables", "-Cforce-unwind-tables=yes"},
    [REBUILD_WITH_BUILD_ID] = {"-Wl,--build-id", "-Clink-arg=-Wl,--build-id"},
};

static const char *compiler_of(const Provenance *provenance) {
    static const char *const compilers[LANGUAGE_COUNT] = {
        [LANGUAGE_UNKNOWN] = "cc", [LANGUAGE_OCAML] = "ocamlopt", [LANGUAGE_D] = "ldc2", [LANGUAGE_PASCAL] = "fpc"};
    if (compilers[provenance->language])
        return compilers[provenance->language];
    if (provenance->by_clang)
        return provenance->language == LANGUAGE_CPP ? "clang++" : "clang";
    return provenance->language == LANGUAGE_CPP ? "g++" : "gcc";
}

static const char *cargo_profile(const Case *subject) {
    return subject->provenance.tool == BUILD_CARGO ? subject->provenance.cargo_profile : "release";
}

// "--release", or "--profile=NAME".
static const char *cargo_option(Case *subject) {
    const char *profile = cargo_profile(subject);
    return strcmp(profile, "release") == 0 ? "--release" : arena_printf(&subject->arena, "--profile=%s", profile);
}

// Cargo strips the debug info that RUSTFLAGS alone asks for, so the profile must ask.
static void cargo_with_debug(Case *subject, const char *level) {
    char *profile = arena_copy(&subject->arena, str_from(cargo_profile(subject)));
    for (char *at = profile; *at; at++) {
        if (*at == '-')
            *at = '_';
        else if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    }
    case_command(subject, "CARGO_PROFILE_%s_STRIP=false CARGO_PROFILE_%s_DEBUG=%s cargo build %s", profile, profile,
                 level, cargo_option(subject));
}

static void compile_with(Case *subject, Rebuild change) {
    const char *compiler = compiler_of(&subject->provenance);
    uint16_t machine = subject->binary ? binary_machine(subject->binary) : EM_NONE;
    if (change == REBUILD_WITH_FRAME_POINTERS && (machine == EM_X86_64 || machine == EM_AARCH64))
        case_command(subject, "%s %s -mno-omit-leaf-frame-pointer ...", compiler, FLAGS[change].compiler);
    else
        case_command(subject, "%s %s ...", compiler, FLAGS[change].compiler);
}

void case_rebuild(Case *subject, Rebuild change) {
    Language language = subject->provenance.language;
    subject->rerecord = true;
    if (language == LANGUAGE_GO && change == REBUILD_WITH_LINES)
        case_command(subject, "go build");
    else if (language == LANGUAGE_GO && change == REBUILD_WITH_BUILD_ID)
        case_command(subject, "go build -ldflags=-B=gobuildid");
    else if (language == LANGUAGE_GO)
        case_command(subject, "CGO_CFLAGS=%s go build",
                     arena_printf(&subject->arena, "-O2 %s", FLAGS[change].compiler));
    else if (language != LANGUAGE_RUST)
        compile_with(subject, change);
    if (language != LANGUAGE_RUST && language != LANGUAGE_UNKNOWN)
        return;
    if (change == REBUILD_WITH_LINES)
        cargo_with_debug(subject, "line-tables-only");
    else
        case_command(subject, "RUSTFLAGS=%s cargo build %s", FLAGS[change].rustc, cargo_option(subject));
}

// A binary outside a target directory may have come from either tool.
static void add_debug_info_to_rust(Case *subject) {
    bool by_cargo = subject->provenance.tool == BUILD_CARGO;
    if (!by_cargo) {
        case_fix(subject, "Add -g to rustc, or debug = true under [profile.release] in Cargo.toml.");
        case_fix(subject, "Then record again:");
        case_command(subject, "rustc -O %s ...", FLAGS[REBUILD_WITH_LINES].rustc);
    } else {
        case_fix(subject, "Set debug = true under [profile.%s] in Cargo.toml.", cargo_profile(subject));
        case_fix(subject, "Or build once as below. Then record again:");
    }
    cargo_with_debug(subject, "true");
}

static void add_debug_info_to_c(Case *subject) {
    const char *directory = subject->provenance.build_directory;
    switch (subject->provenance.tool) {
    case BUILD_CMAKE:
        case_fix(subject, "Configure CMake with -DCMAKE_BUILD_TYPE=RelWithDebInfo. Then record again:");
        case_command(subject, "cmake -DCMAKE_BUILD_TYPE=RelWithDebInfo %s", directory);
        case_command(subject, "cmake --build %s", directory);
        break;
    case BUILD_MESON:
        case_fix(subject, "Configure Meson with -Ddebug=true. Then record again:");
        case_command(subject, "meson configure -Ddebug=true %s", directory);
        case_command(subject, "meson compile -C %s", directory);
        break;
    case BUILD_BAZEL:
        case_fix(subject, "Give Bazel --copt=-g --strip=never. Then record again:");
        case_command(subject, "bazel build -c opt --copt=-g --strip=never TARGET");
        break;
    case BUILD_MAKE:
        case_fix(subject, "Add -g to %s in the Makefile. Then build all of it anew, and record again:",
                 subject->provenance.language == LANGUAGE_CPP ? "CXXFLAGS" : "CFLAGS");
        case_command(subject, "make -B -C %s", directory);
        break;
    default:
        case_fix(subject, "Add -g to %s, and keep the -O flag. Then record again:", compiler_of(&subject->provenance));
        compile_with(subject, REBUILD_WITH_LINES);
    }
}

// The fix's first sentence stands alone, as the first screen has room for no more.
void advise_no_debug_info(Case *subject) {
    subject->likely = false;
    subject->rerecord = true;
    case_reason(subject,
                "The program's own code in %s has no debug info. Costs cannot be traced to lines, and a function that "
                "was inlined is "
                "absent: its cost is shown as its caller's. Debug info does not slow a program down.",
                subject->name);
    const ElfFile *file = subject->binary ? binary_file(subject->binary) : NULL;
    Str link = file && !binary_debug_file(subject->binary)
                   ? elf_string_at(elf_file_read_named(file, ".gnu_debuglink"), 0)
                   : STR("");
    if (subject->identity.kind == MODULE_PE) {
        case_fix(subject, "Build with /Zi and link with /DEBUG (MSVC), or set debug = true (Cargo). That goes under "
                          "[profile.release] in Cargo.toml; for CMake, build RelWithDebInfo. Then record again.");
    } else if (link.len) {
        subject->rerecord = false;
        case_fix(subject, "Name the directory of its debug file, %.*s, with --debug-dir:", STR_ARG(link));
        case_reopen(subject, "--debug-dir", "DIR");
    } else if (subject->provenance.language == LANGUAGE_GO) {
        case_fix(subject, "Build it without -s and -w in -ldflags; go run sets both. Then record again:");
        case_rebuild(subject, REBUILD_WITH_LINES);
    } else if (subject->provenance.language == LANGUAGE_RUST) {
        add_debug_info_to_rust(subject);
    } else if (subject->provenance.language >= LANGUAGE_OCAML) {
        case_fix(subject, "Add -g to %s. Then record again:", compiler_of(&subject->provenance));
        compile_with(subject, REBUILD_WITH_LINES);
    } else {
        add_debug_info_to_c(subject);
    }
}
