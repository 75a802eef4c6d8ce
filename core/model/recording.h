// The facts of one or more profiles, as flat tables. Loaders fill a Recording through builder.h; after that it never
// changes, and any thread may read it.
#pragma once

#include "core/model/cause.h"
#include "core/model/measure.h"
#include "core/model/wait.h"

#include <stdatomic.h>

typedef uint32_t SourceId, ModuleId, LocationId, StackId, ThreadId, EventId;

typedef enum {
    PLATFORM_UNKNOWN,
    PLATFORM_LINUX,
    PLATFORM_WINDOWS
} Platform;

typedef enum {
    RECORDER_OTHER, // Or the file was converted from a recording.
    RECORDER_PERF,
    RECORDER_PERFWALK,
    RECORDER_DTRACE
} RecorderTool;

typedef enum {
    STACKS_UNKNOWN, // Or there are none.
    STACKS_FRAME_POINTERS,
    STACKS_COPIED,
    STACKS_BRANCH_RECORD
} StackMethod;

// How the samples were taken, which decides what is advised. What the input does not say is zero.
typedef struct {
    RecorderTool recorder;
    StackMethod stacks;
    bool user_only;         // Time in the kernel was left out.
    uint64_t hertz, period; // At most one is set.
    uint32_t stack_copy;    // Bytes asked for with each sample.
    uint32_t depth_limit;   // In frames, if a stack reached it.
    uint64_t not_unwound;   // Samples with a copied stack, of a processor that is not unwound.
} SamplingSetup;

// One input file.
typedef struct {
    StrId path, format;
    Platform platform;
    StrId host, kernel_release, architecture; // As the input spells them; empty if it does not.
    int64_t recorded_at;                      // When the recording ended, in seconds since 1970, or 0.
    uint64_t elapsed;  // Nanoseconds from the start of the recording to its end, or 0 if the input does not say.
    uint64_t cpu_time; // In nanoseconds, where the loader knows it and no timer event has it as its weight; or 0.
    StrId command;     // What the recorder was told to run; empty if that is not known.
    bool launched;     // The recorder started the command, and did not attach to what was running.
    uint32_t repeats;  // How many times it ran the command; 0 if the input does not say.
    SamplingSetup sampling;
    uint64_t lost_records;
    uint64_t time_origin; // The input's own time of its first sample; sample times count from here.
} Source;

// A line of the information page, such as "Command". It is for people, and no code decides on it.
typedef struct {
    SourceId source;
    StrId label, value;
} Fact;

// The kind decides what a location's address means.
typedef enum {
    MODULE_LABEL,         // Only a name, from a text format. An address cannot be looked up.
    MODULE_ELF,           // An offset in the file.
    MODULE_VDSO,          // An offset in the image.
    MODULE_KERNEL,        // A run-time address.
    MODULE_KERNEL_MODULE, // An offset from the start of its mapping, which lay at `base`.
    MODULE_JIT,           // A run-time address in the process `pid`.
    MODULE_PE,            // An offset from the image base (RVA).
} ModuleKind;

enum {
    MODULE_IN_KERNEL = 1 << 0, // Runs in kernel mode, whatever its kind.
    MODULE_DELETED = 1 << 1,   // The file was already deleted when it was mapped or listed.
    MODULE_32_BIT = 1 << 2,    // Belongs to a 32-bit process.
};

typedef struct {
    uint8_t bytes[32];
    uint8_t length; // 0 if none was recorded.
} BuildId;

typedef struct {
    uint8_t guid[16]; // As it is stored in a PDB. All zero if none was recorded.
    uint32_t age;
    StrId name;
} PdbIdentity;

typedef struct {
    ModuleKind kind;
    uint32_t flags;
    SourceId source; // Set by the builder.
    StrId path;
    StrId name; // Shown to the user. The builder makes it from the path if it is empty.
    BuildId build_id;
    PdbIdentity pdb;
    uint32_t pid;                     // MODULE_JIT.
    StrId jit_map;                    // MODULE_JIT: the text of its perf map, if the recording holds it.
    StrId base_symbol;                // MODULE_KERNEL: the symbol that lay at `base`.
    uint64_t base;                    // Kernel kinds. 0 if it was hidden.
    uint64_t inode, inode_generation; // 0 if not recorded.
    uint64_t device;                  // Of the inode, as makedev gives it.
    uint32_t image_size, link_time;   // MODULE_PE. 0 if not recorded.
} Module;

// These flags pass from a location to its frames and on to the nodes of a tree.
enum {
    FRAME_INLINED = 1 << 0,
    FRAME_KERNEL = 1 << 1,
    FRAME_JIT = 1 << 2,
    FRAME_JOINED = 1 << 3,   // The innermost of the callers that were taken from another sample's stack.
    FRAME_INFERRED = 1 << 4, // The name is a guess.
    FRAME_PARALLEL = 1 << 5, // Ran beside its caller: its weight is shown, but is not part of any total above it.
    FRAME_HIDDEN = 1 << 6,   // Stands for frames that the recording tool hid, such as [External Code].
    FRAME_LABEL = 1 << 7,    // Not a function but a heading, such as a crate. Left out of function lists.
    FRAME_SHOWN_FLAGS = 0xff,
    LOCATION_HAS_ADDRESS = 1 << 8,
    LOCATION_RETURN = 1 << 9,     // `address` is a return address less one, so it lies inside the call.
    LOCATION_EXACT_IP = 1 << 10,  // The sampled instruction is the one that caused the event.
    LOCATION_USER_CODE = 1 << 11, // The input knows that this is the user's. All that it does not mark so is then not.
    LOCATION_LIBRARY_CODE = 1 << 12,
};

// What debug info and source files tell of a function.
enum {
    TRAIT_IMPLICIT = 1 << 0,    // The compiler wrote it for a type: a special member function, or a derive.
    TRAIT_GENERATED = 1 << 1,   // A tool wrote its source.
    TRAIT_LIKE_MALLOC = 1 << 2, // It takes a number and returns an untyped pointer.
};

// A place in code. There are three forms:
//  - named by the input: `name` is set, and `cause` is none or a reservation;
//  - unnamed: it is looked up if it has an address and its module's kind allows. `cause` is what the loader knows, and
//    stands if no file is found for the module. `name` may then hold the input's spelling of the gap;
//  - the root of a broken stack: `cause` is a stack cause, and `module` is the one to blame.
typedef struct {
    uint64_t address;
    ModuleId module; // NO_ID for none.
    StrId name, file;
    uint32_t line;
    StrId remark; // One line about this function for the footer.
    uint16_t flags;
    uint8_t cause;
    uint8_t wait;     // A WaitKind, if this is the row that ends a wait's stack. The names above it may tell more.
    StrId defined_in; // The file of its function, if the input tells that apart from the file of this line.
    uint8_t traits;   // Of its function. Only with `defined_in`.
} Location;

// A stack is its innermost frame. A parent's id is always below its child's.
typedef struct {
    StackId parent; // NO_ID at the outermost frame.
    LocationId location;
} Stack;

// A thread under one name: one that is renamed, or calls exec, becomes another row.
typedef struct {
    SourceId source;   // Set by the builder.
    uint32_t pid, tid; // NO_ID if unknown.
    StrId process, name;
} Thread;

enum {
    EVENT_HAS_TIME = 1 << 0,
    EVENT_SPANS = 1 << 1,       // A sample is an interval that starts at its time and lasts its weight.
    EVENT_KNOWS_ROOTS = 1 << 2, // Broken stacks are marked, so the others are known to be complete.
    EVENT_MEASURED = 1 << 3,    // Weights were measured, not sampled, so there is no sampling noise.
    EVENT_TIMER = 1 << 4,       // Sampled by a timer: the IP is that of the instruction after the slow one.
    EVENT_PREFERRED = 1 << 5,   // The input says to open on this event.
    EVENT_EXACT_IP = 1 << 6,    // Every IP is exact by the event's nature, as for page faults.
};

typedef struct {
    uint64_t address;
    uint64_t source;  // perf's data source bits, or 0.
    uint32_t latency; // In cycles, or 0.
} MemoryAccess;

// Samples as columns of `count` rows. The last six are NULL unless some sample has a value for them.
typedef struct {
    StrId name;
    Unit unit;
    Measure measure;
    uint32_t flags;
    uint64_t lost_samples;
    uint64_t samples;   // What the rows stand for: one row of a text format can be many samples.
    double weight;      // Of all rows, without those under a parallel frame.
    uint64_t last_time; // When the last sample ends.

    size_t count, capacity;
    StackId *stack;
    ThreadId *thread; // NO_ID where the input knows no threads.
    double *weights;
    uint64_t *time;   // Nanoseconds since the source's first sample.
    uint64_t *merged; // How many samples the row stands for; 0 means one.
    uint64_t *calls;  // Exact calls of the innermost frame.
    uint64_t *memory; // Resident bytes.
    MemoryAccess *access;
    Waker *wakers;
} Event;

// A place that the input knows to matter more than weights can tell, as on a build's critical path.
typedef struct {
    StackId stack;
    ThreadId thread;
    bool is_closed;                         // What lies below it is a dependency's, which the user cannot change.
    uint64_t critical_start, critical_time; // The stretch for which the thread held everything up, if it did.
} Lead;

typedef struct {
    atomic_uint references;
    StrPool strings;
    VEC(Source) sources;
    VEC(Fact) facts;
    VEC(StrId) notes; // What was skipped, repaired or assumed.
    VEC(Module) modules;
    VEC(Location) locations;
    VEC(Stack) stacks;
    VEC(Thread) threads;
    VEC(Event) events;
    VEC(Diagnosis) diagnoses; // Those that came with the input.
    VEC(Lead) leads;          // By falling importance, within each source.
    EventId before, after;    // The two sides of a diff, or NO_ID.
    EventId first_after;      // In a diff, the events from this one on belong to the second side.
    bool partial;             // It is a snapshot, and more is still to come.
    uint64_t kept_from;       // Samples before this time have been summed, and have lost their own times.
    // Snapshots of one lineage agree on their modules, locations, stacks and threads, as far as both have them.
    uint64_t lineage;
} Recording;

static inline const char *recording_text(const Recording *recording, StrId id) {
    return strpool_text(&recording->strings, id);
}

static inline const MeasureTraits *event_traits(const Event *event) {
    return measure_traits(event->measure);
}

// How many samples a row stands for.
static inline uint64_t event_samples_in(const Event *event, size_t row) {
    return event->merged && event->merged[row] ? event->merged[row] : 1;
}

// When a row ends: at its time, unless it is a span. The event must have times.
static inline uint64_t event_end_of(const Event *event, size_t row) {
    return event->time[row] + (event->flags & EVENT_SPANS ? (uint64_t)MIN(event->weights[row], 0x1p61) : 0);
}

// Nanoseconds from the start of the recording to its end: the longest that a source states, or else to the end of the
// last sample. 0 if there are no times.
uint64_t recording_elapsed(const Recording *recording);

// The CPU time that was recorded, in nanoseconds, or 0 if it is not known. In a diff, that of the second side.
uint64_t recording_cpu_time(const Recording *recording);

// The event that has waits, or NO_ID if there is none with rows. In a diff, that of the second side.
EventId recording_wall_time(const Recording *recording);

// Where the only events with rows are wall-time and one other: the one of them that is not `event`. Otherwise NO_ID.
EventId recording_other_time(const Recording *recording, EventId event);

// The event that the input prefers, or else the one with the most samples. A derived one only if no other has any.
EventId recording_busiest_event(const Recording *recording);
EventId recording_busiest_event_in(const Recording *recording, EventId from, EventId to);

// Among the events [from, to): by whole name, then by the only name that starts so, then by index. Or NO_ID.
EventId recording_find_event(const Recording *recording, const char *name, EventId from, EventId to);

// Lower-case hex, and back. `hex` has room for BUILD_ID_HEX_SIZE bytes.
#define BUILD_ID_HEX_SIZE 65
void build_id_to_hex(const BuildId *id, char *hex);
bool build_id_from_hex(Str hex, BuildId *id);

// True if both are present and equal but for zero padding, which perf adds to short ids.
bool build_id_equal(const BuildId *a, const BuildId *b);

// For the builder. The copy shares nothing with the original.
Recording *recording_copy(const Recording *recording);
void event_free_columns(Event *event);

Recording *recording_retain(Recording *recording);
void recording_release(Recording *recording);
