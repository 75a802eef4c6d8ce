// Advice on code that has no file of its own: the kernel's, the vdso's and a guest's.
#include "loaders/advice/advice_case.h"

#include "loaders/system/procfs.h"

#include <inttypes.h>

static void add_setting_evidence(Case *subject, const char *name) {
    int64_t value;
    if (!identity_is_other_host(&subject->identity) && procfs_kernel_setting(name, &value))
        strbuf_printf(&subject->evidence, "kernel.%s is %" PRId64 " on this machine\n", name, value);
}

static void advise_kernel_hidden(Case *subject) {
    bool recorded_blind = !subject->identity.base;
    add_setting_evidence(subject, "kptr_restrict");
    add_setting_evidence(subject, "perf_event_paranoid");
    case_reason(subject, recorded_blind ? "The kernel hid its addresses from the user who recorded."
                                        : "The kernel hides the addresses in /proc/kallsyms from this user.");
    case_fix(subject, "Let users see them%s:", recorded_blind ? ", and record again" : "");
    case_command(subject, "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
    subject->rerecord = recorded_blind;
    if (subject->likely)
        return;
    case_fix(subject,
             "Or have root save the list%s:", recorded_blind ? ", if the machine has not been restarted since" : "");
    case_command(subject, "sudo cat /proc/kallsyms > kallsyms");
    case_reopen(subject, "--kallsyms", "kallsyms");
}

static void fix_with_kallsyms(Case *subject) {
    case_fix(subject, "On the machine that recorded, and under the same kernel, save the list. Then name it here:");
    case_command(subject, "sudo cat /proc/kallsyms > kallsyms");
    case_reopen(subject, "--kallsyms", "kallsyms");
    if (subject->identity.kind != MODULE_KERNEL)
        return;
    case_offer_kernel_package(subject);
    case_offer_debuginfod(subject);
}

void advise_kernel(Case *subject) {
    const Identity *identity = &subject->identity;
    Cause cause = subject->cause;
    subject->provenance.distributed = true;
    if (cause == CAUSE_KERNEL_HIDDEN) {
        advise_kernel_hidden(subject);
        return;
    }
    if (cause == CAUSE_SYMBOL_GAP) {
        subject->likely = true;
        case_reason(subject, "No kernel symbol covers these addresses. They are in code made at run time, such as BPF "
                             "programs and trampolines, or in a module that has been unloaded.");
        case_fix(subject, "Have the kernel name its BPF programs, and record again as root:");
        case_command(subject, "sudo sysctl net.core.bpf_jit_kallsyms=1");
        subject->rerecord = true;
        return;
    }
    subject->likely |= cause == CAUSE_UNVERIFIED_BINARY;
    if (cause == CAUSE_UNVERIFIED_BINARY)
        case_reason(subject, "The names are the running kernel's. Its release is the recorded one, but there is no "
                             "build id to prove that it is the same.");
    else if (identity->kind == MODULE_KERNEL_MODULE)
        case_reason(subject, "No list of kernel symbols was found that has the module %s as it was loaded then.",
                    subject->name);
    else if (*identity->kernel_release)
        case_reason(subject, "The recording was made under kernel %s, and no symbols for that build of it were found.",
                    identity->kernel_release);
    else
        case_reason(subject,
                    "The recording does not say which kernel ran, so this machine's symbols cannot be trusted.");
    fix_with_kallsyms(subject);
}

void advise_vdso(Case *subject) {
    subject->provenance.distributed = true;
    if (subject->cause == CAUSE_STRIPPED || subject->cause == CAUSE_SYMBOL_GAP) {
        case_reason(subject,
                    "The vdso is the kernel's code for clock_gettime, gettimeofday and getcpu, and has names only "
                    "for its entry points. Its callers show which of them ran.");
        case_fix(subject, "Its inner functions are named in the vdso's .so.dbg file from the kernel's build:");
        case_reopen(subject, "--debug-dir", "DIR");
        case_offer_kernel_package(subject);
    } else {
        case_reason(subject, "The vdso is part of the kernel, and the running kernel's %s the one that was recorded.",
                    subject->cause == CAUSE_VDSO_MISMATCH ? "is not" : "may not be");
        case_fix(
            subject,
            "perf saves a copy in ~/.debug on the machine that records. Copy that directory here and say where it is:");
        case_reopen(subject, "--debug-dir", "DIR");
    }
    case_offer_debuginfod(subject);
}

void advise_guest(Case *subject) {
    case_reason(subject, "These samples fell while a virtual machine ran, and the host knows nothing of its programs.");
    case_fix(subject, "Record inside the guest:");
    case_record(subject, (RecordingChange){0});
}

void advise_no_mapping(Case *subject) {
    uint64_t lost = subject->source->lost_records;
    subject->likely = true;
    if (lost) {
        case_reason(subject,
                    "These addresses lie in no known module. perf lost %" PRIu64
                    " records, and perhaps with them news of what was loaded.",
                    lost);
        case_record_without_loss(subject);
    } else {
        case_reason(subject,
                    "These addresses lie in no known module. They were sampled while a process started or ended, "
                    "are data that was taken for a return address, or were mapped before perf could list them.");
        case_fix(subject,
                 "If they matter, start the program under perf, or give perf longer to read a running one's maps:");
        case_record(subject, (RecordingChange){.options = "--proc-map-timeout 5000"});
    }
}
