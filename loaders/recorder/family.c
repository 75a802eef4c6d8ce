#include "loaders/recorder/family.h"

#include <stdio.h>

enum {
    NAME_BYTES = 16,
    MOST_SETTLED = 4096,
    MOST_UNRECORDED_BYTES = 256
};

// The times are those of its latest record of each kind, or 0.
typedef struct FamilyMember {
    uint32_t pid; // 0 once it is settled.
    uint64_t forked, executed, mapped, exited;
    char name[NAME_BYTES];
} FamilyMember;

static FamilyMember *find_member(Family *family, uint32_t pid) {
    uint32_t index = idmap_intern(&family->member_of_pid, pid, (uint32_t)family->members.count);
    if (index == family->members.count)
        vec_push(&family->members, (FamilyMember){0});
    FamilyMember *member = vec_at(&family->members, index);
    member->pid = pid;
    return member;
}

// After the pid come the parent's pid and the tid.
static void see_task(Family *family, uint32_t type, uint32_t pid, Cursor fields, uint64_t time) {
    cursor_skip(&fields, sizeof(uint32_t));
    if (cursor_u32(&fields) != pid)
        return;
    FamilyMember *member = find_member(family, pid);
    if (type == RECORD_FORK) {
        member->forked = MAX(member->forked, time);
    } else {
        member->exited = MAX(member->exited, time);
        vec_push(&family->ended, (uint32_t)(member - family->members.items));
    }
}

// After the pid come the tid and the name.
static void see_exec(FamilyMember *member, Cursor fields, uint64_t time) {
    if (time < member->executed)
        return;
    member->executed = time;
    cursor_skip(&fields, sizeof(uint32_t));
    Str name = cursor_string(&fields);
    snprintf(member->name, sizeof member->name, "%.*s", STR_ARG(name));
}

void family_see(Family *family, const PerfRecord *record, uint64_t time) {
    Cursor fields = record->body;
    uint32_t pid = cursor_u32(&fields);
    if (record->type == RECORD_FORK || record->type == RECORD_EXIT) {
        see_task(family, record->type, pid, fields, time);
    } else if (record->type == RECORD_COMM && record->misc & MISC_COMM_EXEC) {
        see_exec(find_member(family, pid), fields, time);
    } else if (record->type == RECORD_MMAP2 || record->type == RECORD_MMAP) {
        FamilyMember *member = find_member(family, pid);
        member->mapped = MAX(member->mapped, time);
    } else if (record->type == RECORD_LOST) {
        family->has_lost_records = true;
    }
}

static bool has_exited(const FamilyMember *member) {
    return member->exited > MAX(member->forked, member->executed);
}

// At the exec of a program that gains privileges the kernel ends the events, before it maps anything, and reports that
// as an exit.
static bool is_unrecorded(const Family *family, const FamilyMember *member) {
    return has_exited(member) && member->executed > member->mapped && !family->has_lost_records;
}

static void note_unrecorded(Family *family, const FamilyMember *member, StrBuf *gaps) {
    for (Str rest = strbuf_str(&family->unrecorded); rest.len;)
        if (str_is(str_cut(&rest, '\0'), member->name))
            return;
    if (family->unrecorded.len > MOST_UNRECORDED_BYTES)
        return;
    strbuf_add(&family->unrecorded, (Str){member->name, strlen(member->name) + 1});
    strbuf_printf(gaps,
                  "The kernel records nothing of %s, as that has file capabilities, is setuid or setgid, or may not "
                  "be read. Start it first, and attach as root: sudo perfwalk record -p PID\n",
                  member->name);
}

static void drop_settled(Family *family) {
    size_t count = family->members.count;
    idmap_free(&family->member_of_pid);
    family->members.count = family->settled = 0;
    for (size_t i = 0; i < count; i++) {
        FamilyMember member = family->members.items[i];
        if (!member.pid)
            continue;
        FamilyMember *moved = find_member(family, member.pid);
        *moved = member;
        if (has_exited(moved))
            vec_push(&family->ended_before, (uint32_t)(moved - family->members.items));
    }
}

void family_end_round(Family *family, StrBuf *gaps) {
    for (size_t i = 0; i < family->ended_before.count; i++) {
        FamilyMember *member = vec_at(&family->members, family->ended_before.items[i]);
        if (is_unrecorded(family, member))
            note_unrecorded(family, member, gaps);
        bool still_runs = is_unrecorded(family, member) && procfs_is_alive((pid_t)member->pid);
        if (has_exited(member) && !still_runs) {
            *member = (FamilyMember){0};
            family->settled++;
        }
    }
    IdVec spare = {family->ended_before.items, 0, family->ended_before.capacity};
    family->ended_before = family->ended;
    family->ended = spare;
    if (family->settled > MOST_SETTLED) {
        family->ended_before.count = 0;
        drop_settled(family);
    }
}

void family_running(const Family *family, PidList *list) {
    for (size_t i = 0; i < family->members.count; i++) {
        const FamilyMember *member = &family->members.items[i];
        bool may_run = !has_exited(member) || is_unrecorded(family, member);
        if (member->forked && may_run && procfs_is_alive((pid_t)member->pid))
            vec_push(list, (pid_t)member->pid);
    }
}

void family_free(Family *family) {
    vec_free(&family->members);
    idmap_free(&family->member_of_pid);
    vec_free(&family->ended);
    vec_free(&family->ended_before);
    strbuf_free(&family->unrecorded);
}
