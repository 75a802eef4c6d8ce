// The commands that install a distribution's debug symbols, complete enough to run as they are pasted.
#include "loaders/advice/advice_case.h"

#define SOURCE_LIST "/etc/apt/sources.list.d/debug-symbols.list"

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

static void add_apt_source(Case *subject, const char *archive, const char *suite, const char *components) {
    Str release = packages_release(subject->packages);
    const char *line = arena_printf(&subject->arena, "deb %s %.*s%s %s", archive, STR_ARG(release), suite, components);
    case_command(subject, "echo %s | sudo tee -a " SOURCE_LIST, line);
}

// A version such as 1.2-3+deb12u1 is an update to a stable release. It does not say whether the security team or a
// point release brought it, and their symbols are in different suites.
static void add_debian_sources(Case *subject, Str version) {
    static const char debug_archive[] = "http://deb.debian.org/debian-debug";
    add_apt_source(subject, debug_archive, str_contains(version, "~bpo") ? "-backports-debug" : "-debug", "main");
    if (!str_contains(version, "~bpo") && (str_contains(version, "+deb") || str_contains(version, "~deb"))) {
        add_apt_source(subject, "http://deb.debian.org/debian-security-debug", "-security-debug", "main");
        add_apt_source(subject, debug_archive, "-proposed-updates-debug", "main");
    }
}

// Ubuntu copies its security updates to -updates, which has their symbols.
static void add_ubuntu_sources(Case *subject) {
    case_command(subject, "sudo apt install ubuntu-dbgsym-keyring");
    add_apt_source(subject, "http://ddebs.ubuntu.com", "", "main universe");
    add_apt_source(subject, "http://ddebs.ubuntu.com", "-updates", "main universe");
}

static void install_with_apt(Case *subject, const char *package, Str version, bool in_main_archive) {
    bool is_ubuntu = packages_distribution(subject->packages) == DISTRIBUTION_UBUNTU;
    if (!in_main_archive && is_ubuntu)
        add_ubuntu_sources(subject);
    else if (!in_main_archive)
        add_debian_sources(subject, version);
    case_command(subject, "sudo apt update");
    case_command(subject, "sudo apt install %s",
                 version.len ? arena_printf(&subject->arena, "%s=%.*s", package, STR_ARG(version)) : package);
}

void case_install_debug_package(Case *subject) {
    Distribution distribution = packages_distribution(subject->packages);
    const char *path = subject->identity.path;
    const char *where = "";
    if (subject->paths->sysroot)
        where = " inside the sysroot";
    else if (*packages_root(subject->packages))
        where = " inside the container";
    Package package = subject->provenance.package;
    if (package.name.len) {
        bool in_main_archive;
        const char *name = debian_debug_package(subject, &in_main_archive);
        case_fix(subject, "Install its debug symbols%s%s:", where,
                 in_main_archive ? "" : ", which are in an archive of their own");
        install_with_apt(subject, name, package.version, in_main_archive);
        if (package.version.len)
            case_fix(subject, "If that version has left the archive, leave it out: apt then upgrades the package too, "
                              "and only new recordings get names.");
    } else if (distribution == DISTRIBUTION_FEDORA) {
        case_fix(subject, "Install its debug symbols%s:", where);
        case_command(subject, "sudo dnf debuginfo-install \"$(rpm -qf %s)\"", path);
    } else if (distribution == DISTRIBUTION_SUSE) {
        case_fix(subject, "Install its debug symbols%s:", where);
        case_command(subject, "sudo zypper --plus-content debug install \"$(rpm -qf --qf '%%{NAME}' %s)-debuginfo\"",
                     path);
    } else {
        const char *ending = "";
        if (distribution == DISTRIBUTION_ARCH)
            ending = " (NAME-debug)";
        else if (distribution == DISTRIBUTION_ALPINE)
            ending = " (NAME-dbg)";
        case_fix(subject,
                 "Install the debug package%s for this version of it, or unpack that package and say where:", ending);
        case_reopen(subject, "--debug-dir", "DIR");
    }
}

void case_offer_kernel_package(Case *subject) {
    Distribution distribution = packages_distribution(subject->packages);
    const char *release = subject->identity.kernel_release;
    bool is_debian = distribution == DISTRIBUTION_DEBIAN;
    if (!*release || (!is_debian && distribution != DISTRIBUTION_UBUNTU && distribution != DISTRIBUTION_FEDORA))
        return;
    case_fix(subject, "If that is a kernel of this distribution, its debug package has the symbols:");
    if (distribution == DISTRIBUTION_FEDORA)
        case_command(subject, "sudo dnf debuginfo-install kernel-%s", release);
    else
        install_with_apt(subject,
                         arena_printf(&subject->arena, "linux-image-%s-%s", release, is_debian ? "dbg" : "dbgsym"),
                         STR(""), is_debian);
}
