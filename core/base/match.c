#include "core/base/match.h"

#include "core/base/hash.h"

#include <pthread.h>

typedef struct {
    Str pattern;
    uint32_t rule;
    uint32_t next; // The next pattern with the same key, or NO_ID.
} IndexedPattern;

// Patterns are chained by their field and by the byte that a matching text must start or end with.
typedef struct MatchIndex {
    VEC(IndexedPattern) patterns;
    IdMap first_of_key;
} MatchIndex;

static bool matches(Str text, Match match, Str pattern) {
    if (pattern.len > text.len)
        return false;
    if (match == MATCH_ANYWHERE)
        return memmem(text.ptr, text.len, pattern.ptr, pattern.len) != NULL;
    if (match == MATCH_END)
        return str_equal(str_skip(text, text.len - pattern.len), pattern);
    return str_equal(match == MATCH_START ? str_slice(text, 0, pattern.len) : text, pattern);
}

bool match_any(Str text, Match match, Words patterns) {
    for (; patterns && *patterns; patterns++)
        if (matches(text, match, str_from(*patterns)))
            return true;
    return false;
}

static uint64_t key_of(unsigned field, Match match, Str text) {
    uint8_t byte = (uint8_t)text.ptr[match == MATCH_END ? text.len - 1 : 0];
    return hash_pair(field, match << 8 | (match == MATCH_ANYWHERE ? 0u : byte));
}

// The last rule is added first, so that each chain runs in the order of the rules.
static MatchIndex *build_index(const MatchTable *table) {
    MatchIndex *index = memory_zeroed(1, sizeof *index);
    for (uint32_t id = (uint32_t)table->count; id-- > 0;) {
        const MatchRule *rule = &table->rules[id];
        for (Words word = rule->patterns; *word; word++) {
            uint64_t key = key_of(rule->field, rule->match, str_from(*word));
            vec_push(&index->patterns, (IndexedPattern){str_from(*word), id, idmap_get(&index->first_of_key, key)});
            idmap_set(&index->first_of_key, key, (uint32_t)index->patterns.count - 1);
        }
    }
    return index;
}

static const MatchIndex *index_of(MatchTable *table) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!table->index) {
        pthread_mutex_lock(&lock);
        if (!table->index)
            table->index = build_index(table);
        pthread_mutex_unlock(&lock);
    }
    return table->index;
}

// The first rule of this field and kind that matches, if it comes before `best`. Otherwise `best`.
static uint32_t earlier_rule(const MatchIndex *index, unsigned field, Match match, Str text, uint32_t best) {
    const IndexedPattern *patterns = index->patterns.items;
    uint32_t id = idmap_get(&index->first_of_key, key_of(field, match, text));
    for (; id != NO_ID && patterns[id].rule < best; id = patterns[id].next)
        if (matches(text, match, patterns[id].pattern))
            return patterns[id].rule;
    return best;
}

unsigned match_verdict(MatchTable *table, const Str *fields, size_t field_count, unsigned otherwise) {
    const MatchIndex *index = index_of(table);
    uint32_t best = NO_ID;
    for (unsigned field = 0; field < field_count; field++)
        for (Match match = MATCH_WHOLE; fields[field].len && match <= MATCH_ANYWHERE; match++)
            best = earlier_rule(index, field, match, fields[field], best);
    return best == NO_ID ? otherwise : table->rules[best].verdict;
}
