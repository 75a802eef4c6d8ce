#include "loaders/formats/common/roots.h"

#include "loaders/formats/common/spelling.h"
#include "loaders/input/numbers.h"

static bool is_executable(Str name) {
    return name.len > 4 && str_ends_nocase(name, ".exe") && str_find_char(name, '!') == STR_NOT_FOUND;
}

// Takes "(123)" off the end, with the space or underscore before it.
static bool eat_bracketed_id(Str *text, uint32_t *id) {
    if (!text->len || text->ptr[text->len - 1] != ')')
        return false;
    size_t open = str_find_last_char(*text, '(');
    if (open == STR_NOT_FOUND || !number_parse_id(str_trim(str_slice(*text, open + 1, text->len - 1)), id))
        return false;
    *text = str_trim(str_slice(*text, 0, open));
    str_eat_suffix(text, "_");
    return true;
}

static bool eat_underscored_id(Str *text, uint32_t *id) {
    size_t at = str_find_last_char(*text, '_');
    if (at == STR_NOT_FOUND || !number_parse_id(str_skip(*text, at + 1), id))
        return false;
    text->len = at;
    return true;
}

void roots_read_process(Str text, Owner *owner) {
    owner->pid = NO_ID;
    owner->process = str_trim(text);
    eat_bracketed_id(&owner->process, &owner->pid);
}

// "tid 12", UIforETW's "TID:12" and PerfView's "Thread (12) CPU=3ms".
static bool read_thread(Str text, Owner *owner) {
    if (str_starts_nocase(text, "tid") && text.len > 4 && strchr(" :_", text.ptr[3]))
        return number_parse_id(str_trim(str_skip(text, 4)), &owner->tid);
    return str_eat(&text, "Thread (") && number_parse_id(str_cut(&text, ')'), &owner->tid);
}

// "Process64 app (412) Args: -v".
static bool read_perfview_process(Str text, Owner *owner) {
    if (!str_eat(&text, "Process64 ") && !str_eat(&text, "Process32 ") && !str_eat(&text, "Process "))
        return false;
    roots_read_process(str_slice(text, 0, str_find(text, " Args:")), owner);
    return owner->pid != NO_ID;
}

// UIforETW's "app.exe_(412)(7)" and "app.exe_412_7".
static bool read_process_with_thread(Str text, Owner *owner) {
    bool has_ids = eat_bracketed_id(&text, &owner->tid)
                       ? eat_bracketed_id(&text, &owner->pid)
                       : eat_underscored_id(&text, &owner->tid) && eat_underscored_id(&text, &owner->pid);
    owner->process = text;
    return has_ids && (is_executable(text) || str_is(text, "Idle") || str_is(text, "System"));
}

// stackcollapse-perf --tid writes "comm-412/7".
static bool read_command_with_ids(Str text, Owner *owner) {
    size_t dash = str_find_last_char(text, '-');
    if (dash == STR_NOT_FOUND || dash == 0)
        return false;
    Str ids = str_skip(text, dash + 1), pid = str_cut(&ids, '/');
    owner->process = owner->thread = str_slice(text, 0, dash);
    return (str_is(pid, "?") || number_parse_id(pid, &owner->pid)) && number_parse_id(ids, &owner->tid);
}

// Austin's "P412;T7", where newer versions put the interpreter before the thread: "T0:7".
static bool read_austin(Str first, Str second, Owner *owner) {
    if (!str_starts(first, "P") || !number_parse_id(str_skip(first, 1), &owner->pid) || !str_starts(second, "T"))
        return false;
    size_t colon = str_find_char(second, ':');
    owner->process = first;
    return number_parse_id(str_skip(second, colon == STR_NOT_FOUND ? 1 : colon + 1), &owner->tid);
}

static size_t read_process_then_thread(Str first, Str second, Owner *owner) {
    bool sure = read_perfview_process(first, owner);
    if (!sure) {
        roots_read_process(first, owner);
        bool is_system = str_is(owner->process, "Idle") || str_is(owner->process, "System");
        sure = owner->pid != NO_ID && (is_executable(owner->process) || is_system);
    }
    if ((owner->pid != NO_ID || is_executable(first)) && read_thread(second, owner))
        return 2;
    return sure;
}

size_t roots_recognise(Str first, Str second, Owner *owner) {
    static bool (*const single_frames[])(Str, Owner *) = {read_thread, read_process_with_thread, read_command_with_ids};
    *owner = OWNER_UNKNOWN;
    if (spelling_is_verbatim(first))
        return 0;
    for (size_t i = 0; i < COUNT_OF(single_frames); i++) {
        *owner = OWNER_UNKNOWN;
        if (single_frames[i](first, owner))
            return 1;
    }
    *owner = OWNER_UNKNOWN;
    if (read_austin(first, second, owner))
        return 2;
    *owner = OWNER_UNKNOWN;
    size_t count = read_process_then_thread(first, spelling_is_verbatim(second) ? (Str){0} : second, owner);
    if (!count)
        *owner = OWNER_UNKNOWN;
    return count;
}

ThreadId roots_thread(Builder *builder, const Owner *owner) {
    if (!owner->process.len && owner->pid == NO_ID && owner->tid == NO_ID)
        return NO_ID;
    return builder_thread(builder, owner->pid, owner->tid, owner->process, owner->thread);
}
