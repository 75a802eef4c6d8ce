// The distribution that a root directory holds, and which of its packages owns a file.
#pragma once

#include "core/base/str.h"

typedef enum {
    DISTRIBUTION_OTHER,
    DISTRIBUTION_DEBIAN, // And those derived from it, but for Ubuntu.
    DISTRIBUTION_UBUNTU,
    DISTRIBUTION_FEDORA, // And Red Hat's others.
    DISTRIBUTION_SUSE,
    DISTRIBUTION_ARCH,
    DISTRIBUTION_ALPINE
} Distribution;

typedef struct Packages Packages;

// `root` is a sysroot, or NULL for this machine. The package database is read when it is first asked about.
Packages *packages_new(const char *root);

// "" for this machine.
const char *packages_root(const Packages *packages);
Distribution packages_distribution(const Packages *packages);

// The name of the release of Debian or Ubuntu, such as "bookworm", also on a system derived from it; or "unstable".
Str packages_release(const Packages *packages);

// The texts last as long as the Packages.
typedef struct {
    Str name, version;
} Package;

// Only dpkg's database is read. Where there is none, or it does not list the file, the name is empty.
Package packages_owner(Packages *packages, const char *path);

// Accepts NULL.
void packages_free(Packages *packages);
