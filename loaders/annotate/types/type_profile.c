#include "loaders/annotate/types/type_profile.h"

#include "core/model/units.h"
#include "core/query/owners.h"
#include "loaders/annotate/types/hits.h"
#include "loaders/annotate/types/skid.h"

#define NOTABLE_SHARE 0.1

// A hit in a module whose code can be read.
typedef struct {
    uint64_t address; // Of the sample, and once it is credited, of the instruction that it is about.
    uint32_t hit;
    uint32_t field; // NO_ID unless it is typed.
    bool writes;
} Sampled;

typedef VEC(Sampled) SampledList;

typedef struct {
    TypeProfile *profile;
    Progress *progress;
    Images images;
    Types types;
    Hits hits;
    IdMap field_index; // A field's `type` is a TypeId until the types are ranked.
} Survey;

static const Location *location_of(const Survey *survey, const Hit *hit) {
    return &survey->images.recording->locations.items[hit->location];
}

// As the symbols have it.
static Site site_of(const Survey *survey, const Hit *hit, uint64_t address) {
    const Symbols *symbols = analysis_symbols(survey->profile->analysis);
    FrameRun run = symbols->runs[hit->location];
    const Frame *outer = &symbols->frames.items[run.first], *inner = &outer[run.count - 1];
    const Frame *shown = hit->owner ? hit->owner : outer;
    return (Site){.function = shown->function,
                  .address = shown >= outer && shown <= inner ? address : 0,
                  .file = symbols_text(symbols, shown->file),
                  .line = shown->line,
                  .inlined = shown != inner ? symbols_name(symbols, inner->function) : "",
                  .weight = hit->weight,
                  .heaviest = hit->weight};
}

static void add_untyped(Survey *survey, const Hit *hit, uint64_t address, Untyped reason) {
    UntypedCost *cost = &survey->profile->untyped[reason];
    cost->weight += hit->weight;
    vec_push(&cost->sites, site_of(survey, hit, address));
}

static uint32_t field_of(Survey *survey, const DataAccess *access) {
    TypeProfile *profile = survey->profile;
    const char *variable = types_get(&survey->types, access->type)->kind == TYPE_RECORD ? "" : access->variable;
    // The texts are interned, so their addresses tell them apart.
    uint64_t key = hash_mix(hash_mix(hash_u64(access->type), access->offset), (uintptr_t)access->field);
    key = hash_mix(key, variable[0] ? (uintptr_t)variable + access->temporary : 0);
    uint32_t id = idmap_intern(&survey->field_index, key, (uint32_t)profile->fields.count);
    if (id == profile->fields.count)
        vec_push(&profile->fields, (FieldCost){.type = access->type,
                                               .path = arena_copy(&profile->arena, str_from(access->field)),
                                               .variable = arena_copy(&profile->arena, str_from(variable)),
                                               .offset = access->offset});
    return id;
}

static void credit_sample(Survey *survey, Skid *skid, Sampled *sampled) {
    const Routine *routine = skid->routine;
    const Hit *hit = &survey->hits.items[sampled->hit];
    uint32_t index = instructions_find(&routine->instructions, sampled->address);
    Credit credit = index == NO_ID ? (Credit){NO_ID, UNTYPED_NO_CODE, true}
                                   : skid_credit(skid, survey->profile->analysis, hit, index);
    survey->profile->estimated = survey->profile->estimated || !credit.exact;
    if (credit.reason != UNTYPED_NONE) {
        add_untyped(survey, hit, sampled->address, credit.reason);
        return;
    }
    const Instruction *instruction = &routine->instructions.items[credit.instruction];
    *sampled = (Sampled){instruction->address, sampled->hit, field_of(survey, &skid->accesses[credit.instruction]),
                         instruction->memory.writes};
}

// Credits the samples from `first` on that lie in the same function, and returns the next.
static size_t survey_function(Survey *survey, Image *image, SampledList *list, size_t first) {
    Routine routine;
    StrBuf why = {0};
    bool loaded = routine_load(&routine, image, list->items[first].address, survey->progress, &why);
    strbuf_free(&why);
    if (!loaded) {
        add_untyped(survey, &survey->hits.items[list->items[first].hit], 0, UNTYPED_NO_CODE);
        return first + 1;
    }
    DataAccess *accesses = tracker_run(&routine, &survey->types, survey->progress);
    size_t next = first + 1;
    while (routine.is_bounded && next < list->count && routine_owns(&routine, list->items[next].address))
        next++;
    Skid skid = skid_make(&routine, accesses);
    for (size_t i = first; i < next; i++)
        skid_count(&skid, list->items[i].address, survey->hits.items[list->items[i].hit].samples);
    for (size_t i = first; i < next; i++)
        credit_sample(survey, &skid, &list->items[i]);
    skid_free(&skid);
    free(accesses);
    routine_free(&routine);
    return next;
}

// Of the credited instruction's frames, the innermost of the user's where libraries are folded, or else the outermost.
static size_t credited_level(const Survey *survey, const Hit *hit, const NamedFrame *frames, size_t depth,
                             FunctionId *function) {
    const Analysis *analysis = survey->profile->analysis;
    const Symbols *symbols = analysis_symbols(analysis);
    FunctionId outermost = symbols->frames.items[symbols->runs[hit->location].first].function;
    for (size_t level = analysis->folds ? depth - 1 : 0; level > 0; level--) {
        *function = symbols_find(symbols, FUNCTION_CODE, frames[level].name,
                                 str_from(symbols_module(symbols, outermost)), CAUSE_NONE);
        if (*function != NO_ID && owner_is_user(analysis->owners->of[*function]))
            return level;
    }
    *function = outermost;
    return 0;
}

// The credited instruction may be of another line than the sampled one.
static void add_typed(Survey *survey, const Sampled *sampled, const NamedFrame *frames, size_t depth) {
    TypeProfile *profile = survey->profile;
    const Hit *hit = &survey->hits.items[sampled->hit];
    Site site = site_of(survey, hit, sampled->address);
    site.writes = sampled->writes ? hit->weight : 0;
    size_t level = depth && site.address ? credited_level(survey, hit, frames, depth, &site.function) : depth;
    if (level < depth) {
        site.file = arena_copy(&profile->arena, frames[level].file);
        site.line = frames[level].line;
        site.inlined = depth > level + 1 ? arena_copy(&profile->arena, frames[depth - 1].name) : "";
    }
    FieldCost *field = &profile->fields.items[sampled->field];
    field->weight += site.weight;
    field->writes += site.writes;
    memory_cost_add(&field->memory, &hit->memory);
    vec_push(&field->sites, site);
}

static void survey_module(Survey *survey, Image *image, SampledList *list) {
    address_sort_vec(list);
    if (!image_is_verified(image) && !survey->profile->caution)
        survey->profile->caution =
            arena_printf(&survey->profile->arena, "%.*s may have changed since the recording, and its types with it.",
                         STR_ARG(str_basename(str_from(image_path(image)))));
    for (size_t next = 0; next < list->count && !progress_cancelled(survey->progress);) {
        size_t first = next;
        next = survey_function(survey, image, list, first);
        progress_add(survey->progress, next - first);
    }
    VEC(uint64_t) addresses = {0};
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].field != NO_ID)
            vec_push(&addresses, list->items[i].address);
    Arena arena = {0};
    DebugFrames frames =
        addresses.count ? image_frames(image, addresses.items, addresses.count, &arena) : (DebugFrames){0};
    for (size_t i = 0, typed = 0; i < list->count && frames.runs; i++) {
        if (list->items[i].field == NO_ID)
            continue;
        DebugRun run = frames.runs[typed++];
        add_typed(survey, &list->items[i], run.count ? &frames.frames.items[run.first] : NULL, run.count);
    }
    debug_frames_free(&frames);
    arena_free(&arena);
    vec_free(&addresses);
}

static Untyped place_hit(Survey *survey, const Location *location, uint64_t *address) {
    if (location->module == NO_ID || !(location->flags & LOCATION_HAS_ADDRESS) ||
        survey->images.recording->modules.items[location->module].kind == MODULE_LABEL)
        return UNTYPED_NO_ADDRESS;
    Image *image = images_get(&survey->images, location->module);
    if (image_obstacle(image) || !image_address(image, location->address, address))
        return UNTYPED_NO_CODE;
    return routine_has_operands(image) ? UNTYPED_NONE : UNTYPED_ARCHITECTURE;
}

static void survey_hits(Survey *survey) {
    size_t module_count = survey->images.recording->modules.count;
    SampledList *of_module = memory_zeroed(module_count, sizeof *of_module);
    progress_begin(survey->progress, "Finding types", survey->hits.count);
    for (uint32_t id = 0; id < survey->hits.count && !progress_cancelled(survey->progress); id++) {
        const Hit *hit = &survey->hits.items[id];
        uint64_t address;
        Untyped reason = place_hit(survey, location_of(survey, hit), &address);
        survey->profile->total += hit->weight;
        if (reason == UNTYPED_NONE)
            vec_push(&of_module[location_of(survey, hit)->module], (Sampled){address, id, NO_ID, false});
        else
            add_untyped(survey, hit, 0, reason);
    }
    for (ModuleId module = 0; module < module_count; module++) {
        if (of_module[module].count)
            survey_module(survey, images_get(&survey->images, module), &of_module[module]);
        vec_free(&of_module[module]);
    }
    free(of_module);
}

static int compare_site_places(const void *left, const void *right) {
    const Site *a = left, *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

static int compare_site_weights(const void *left, const void *right) {
    const Site *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : compare_site_places(left, right);
}

void sites_merge(Sites *sites) {
    vec_sort(sites, compare_site_places);
    size_t kept = 0;
    for (size_t i = 0; i < sites->count; i++) {
        Site site = sites->items[i];
        if (kept && compare_site_places(&site, &sites->items[kept - 1]) == 0) {
            Site other = sites->items[--kept];
            double weight = site.weight + other.weight, writes = site.writes + other.writes;
            site = site.heaviest > other.heaviest ? site : other;
            site.weight = weight;
            site.writes = writes;
        }
        sites->items[kept++] = site;
    }
    sites->count = kept;
    vec_sort(sites, compare_site_weights);
}

static int compare_fields(const void *left, const void *right) {
    const FieldCost *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return a->type != b->type ? COMPARE(a->type, b->type) : COMPARE(a->offset, b->offset);
}

static int compare_types(const void *left, const void *right) {
    const TypeCost *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->fields.items[0], b->fields.items[0]);
}

static void group_fields(Survey *survey) {
    TypeProfile *profile = survey->profile;
    IdMap index = {0};
    for (uint32_t id = 0; id < profile->fields.count; id++) {
        FieldCost *field = &profile->fields.items[id];
        const Type *type = types_get(&survey->types, field->type);
        uint32_t row = idmap_intern(&index, field->type, (uint32_t)profile->types.count);
        if (row == profile->types.count)
            vec_push(&profile->types,
                     (TypeCost){.name = arena_copy(&profile->arena, str_from(type->name)), .size = type->size});
        TypeCost *cost = &profile->types.items[row];
        cost->weight += field->weight;
        cost->writes += field->writes;
        memory_cost_add(&cost->memory, &field->memory);
        vec_push(&cost->fields, id);
        profile->typed += field->weight;
        sites_merge(&field->sites);
    }
    idmap_free(&index);
}

static void lay_out(Survey *survey, uint32_t row) {
    TypeProfile *profile = survey->profile;
    TypeCost *cost = &profile->types.items[row];
    TypeId type = NO_TYPE;
    FieldUse *uses = memory_alloc(cost->fields.count, sizeof *uses);
    for (size_t i = 0; i < cost->fields.count; i++) {
        FieldCost *field = &profile->fields.items[cost->fields.items[i]];
        uses[i] = (FieldUse){field->offset, field->path, field->weight - field->writes, field->writes};
        type = field->type;
        field->type = row;
    }
    cost->layout = layout_make(&survey->types, type, uses, cost->fields.count, &profile->arena);
    free(uses);
}

static void rank(Survey *survey) {
    TypeProfile *profile = survey->profile;
    vec_sort(&profile->fields, compare_fields);
    group_fields(survey);
    vec_sort(&profile->types, compare_types);
    for (uint32_t row = 0; row < profile->types.count && !progress_cancelled(survey->progress); row++)
        lay_out(survey, row);
    profile->accesses = profile->typed;
    for (Untyped reason = UNTYPED_NONE; reason < UNTYPED_COUNT; reason++) {
        sites_merge(&profile->untyped[reason].sites);
        profile->accesses += untyped_is_access(reason) ? profile->untyped[reason].weight : 0;
    }
}

TypeProfile *type_profile_make(Analysis *analysis, Progress *progress) {
    TypeProfile *profile = memory_zeroed(1, sizeof *profile);
    profile->analysis = analysis_retain(analysis);
    Survey survey = {profile, progress, images_make(analysis->profile, progress),
                     .hits = hits_of_all(analysis, progress)};
    survey_hits(&survey);
    rank(&survey);
    idmap_free(&survey.field_index);
    vec_free(&survey.hits);
    types_free(&survey.types);
    images_free(&survey.images);
    if (!progress_cancelled(progress))
        return profile;
    type_profile_free(profile);
    return NULL;
}

size_t type_profile_reasons(const TypeProfile *profile, Untyped reasons[UNTYPED_COUNT]) {
    size_t count = 0;
    for (Untyped reason = UNTYPED_NONE; reason < UNTYPED_COUNT; reason++) {
        if (!profile->untyped[reason].sites.count)
            continue;
        size_t place = count++;
        for (; place && profile->untyped[reasons[place - 1]].weight < profile->untyped[reason].weight; place--)
            reasons[place] = reasons[place - 1];
        reasons[place] = reason;
    }
    return count;
}

void type_profile_describe(const TypeProfile *profile, StrBuf *out) {
    if (profile->accesses > 0)
        strbuf_printf(out, "Memory accesses take %s of the cost, and %s of that has a type.",
                      units_share(profile->accesses, profile->analysis->main.whole).text,
                      units_share(profile->typed, profile->accesses).text);
    else
        strbuf_add_text(out, "No sample is known to be on an access to memory.");
    Untyped reasons[UNTYPED_COUNT];
    size_t count = type_profile_reasons(profile, reasons), first = 0;
    while (first < count && !untyped_is_access(reasons[first]))
        first++;
    if (first < count && profile->untyped[reasons[first]].weight >= NOTABLE_SHARE * profile->accesses)
        strbuf_printf(out, " The main reason for none: %s (%s).", untyped_label(reasons[first]),
                      units_share(profile->untyped[reasons[first]].weight, profile->accesses).text);
    const char *main_alone = analysis_comparison(profile->analysis)->main_alone;
    if (main_alone)
        strbuf_printf(out, " %s", main_alone);
}

void type_profile_free(TypeProfile *profile) {
    if (!profile)
        return;
    for (size_t i = 0; i < profile->types.count; i++) {
        vec_free(&profile->types.items[i].fields);
        vec_free(&profile->types.items[i].layout);
    }
    for (size_t i = 0; i < profile->fields.count; i++)
        vec_free(&profile->fields.items[i].sites);
    for (size_t i = 0; i < UNTYPED_COUNT; i++)
        vec_free(&profile->untyped[i].sites);
    vec_free(&profile->types);
    vec_free(&profile->fields);
    arena_free(&profile->arena);
    analysis_release(profile->analysis);
    free(profile);
}
