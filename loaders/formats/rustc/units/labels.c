#include "loaders/formats/rustc/units/labels.h"

// Maps each package of each run to its version, or to 0 if it has several.
static IdMap collect_versions(const RustBuild *build) {
    IdMap versions = {0};
    for (size_t i = 0; i < build->units.count; i++) {
        const CompileUnit *unit = &build->units.items[i];
        uint64_t key = hash_pair(unit->run, unit->name.package);
        if (unit->name.version && idmap_intern(&versions, key, unit->name.version) != unit->name.version)
            idmap_set(&versions, key, 0);
    }
    return versions;
}

// Sources differ on dashes in a target's name.
static void add_kind(const RustBuild *build, const UnitName *name, StrBuf *out) {
    if (name->kind == KIND_BUILD_SCRIPT || name->kind == KIND_BUILD_SCRIPT_RUN) {
        strbuf_add_text(out, name->kind == KIND_BUILD_SCRIPT ? "build script" : "build script run");
    } else if (name->kind == KIND_LIB || name->kind == KIND_PROC_MACRO) {
        strbuf_add_text(out, unit_kind_name(name->kind));
    } else {
        strbuf_add_text(out, name->tests_bin ? "bin " : "");
        strbuf_add_text(out, name->kind == KIND_UNKNOWN ? "unit" : unit_kind_name(name->kind));
        const char *target = build_text(build, name->target);
        if (!*target || package_names_crate(build_text(build, name->package), target))
            return;
        strbuf_add_char(out, ' ');
        for (; *target; target++)
            strbuf_add_char(out, (char)(*target == '-' ? '_' : *target));
    }
}

// `uses` counts the units that have had each label.
static StrId label_unit(RustBuild *build, const CompileUnit *unit, StrBuf *label, IdMap *uses) {
    strbuf_add_text(label, " (");
    const char *state = "unfinished";
    if (unit->replayed)
        state = "replayed";
    else if (unit->failed)
        state = "failed";
    else if (unit->finished)
        state = "";
    bool shows_kind = unit->name.kind != KIND_UNKNOWN || !*state;
    if (shows_kind)
        add_kind(build, &unit->name, label);
    strbuf_printf(label, "%s%s)", shows_kind && *state ? ", " : "", state);
    uint64_t key = hash_pair(unit->run, build_string(build, strbuf_str(label)));
    uint32_t use = idmap_intern(uses, key, 0) + 1;
    idmap_set(uses, key, use);
    if (use > 1)
        strbuf_printf(label, " #%u", use);
    return build_string(build, strbuf_str(label));
}

UnitLabels *labels_make(RustBuild *build) {
    size_t count = build->units.count + build->jobs.count;
    UnitLabels *labels = memory_alloc(count, sizeof *labels);
    IdMap versions = collect_versions(build), uses = {0};
    StrBuf label = {0};
    for (size_t i = 0; i < count; i++) {
        const CargoJob *job = i < build->units.count ? NULL : &build->jobs.items[i - build->units.count];
        if (job && job->unit != NO_ID) {
            labels[i] = labels[job->unit];
            continue;
        }
        const CompileUnit *unit = job ? &(CompileUnit){.name = job->name, .finished = true} : &build->units.items[i];
        strbuf_truncate(&label, 0);
        strbuf_add_text(&label, unit->name.package ? build_text(build, unit->name.package) : "unknown crate");
        if (unit->name.version && idmap_get(&versions, hash_pair(unit->run, unit->name.package)) == 0)
            strbuf_printf(&label, " v%s", build_text(build, unit->name.version));
        labels[i].crate = build_string(build, strbuf_str(&label));
        labels[i].unit = label_unit(build, unit, &label, &uses);
    }
    strbuf_free(&label);
    idmap_free(&versions);
    idmap_free(&uses);
    return labels;
}

size_t labels_count_rivals(const CompileUnit *unit) {
    return unit->candidates.count - (unit->candidates.count && unit->name.package);
}

void labels_add_rivals(const RustBuild *build, const CompileUnit *unit, size_t limit, StrBuf *out) {
    size_t rivals = labels_count_rivals(unit), first = unit->candidates.count - rivals;
    for (size_t i = 0; i < MIN(rivals, limit); i++)
        strbuf_printf(out, "%s%s", i ? ", " : "", build_text(build, unit->candidates.items[first + i]));
    if (rivals > limit)
        strbuf_printf(out, "%s+%zu", limit ? " " : "", rivals - limit);
}
