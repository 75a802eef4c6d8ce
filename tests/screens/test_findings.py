"""One list of findings: the explorer and `perfwalk hot` follow it, and it says what is not known."""
import pytest
from support.cli import corpus, functions, perfwalk, report
from support.perf_data import BASIC, PID, Event, PerfData
from support.screen import explorer


def findings(*arguments):
    return report("hot", *arguments)["findings"]


def script(stacks):
    """The text of `perf script` for {"outer;inner": count}, a millisecond each."""
    samples = [stack for stack, count in stacks.items() for _ in range(count)]
    return "".join(f"app 7/7 {10 + step / 1000:.6f}: 1000000 cpu-clock:\n" +
                   "".join(f"\t10 {name}+0x1 (/home/me/app)\n" for name in reversed(stack.split(";"))) + "\n"
                   for step, stack in enumerate(samples))


def test_the_cursor_the_footer_the_tab_and_the_report_agree(shop_file):
    found = findings(shop_file)
    assert [(one["kind"], one["function"], one["total"]) for one in found[:2]] == [("line", "tokenize", 400),
                                                                                  ("line", "escape", 150)]
    assert all(one["gain"] is None and one["command"] is None for one in found)
    with explorer(shop_file) as screen:
        for number, one in enumerate(found, 1):
            footer = " ".join(" ".join(screen.settle().lines[-5:-1]).split())
            assert f"{number} of {len(found)}: {one['text']}" in footer and f"{one['total'] / 10:.1f}% {one['function']}" in footer
            assert "◀ hot" in screen.cursor
            screen.press("]")
        assert "tokenize" in screen.cursor
        assert [row.split()[2] for row in screen.press("7").body[1:len(found) + 1]] == [one["function"] for one in found]


def test_below_a_root_only_its_findings_are_visited(shop_file):
    with explorer(shop_file) as screen:
        screen.settle().press("/^render$", "Enter", "Enter")
        for _ in range(3):
            assert "tokenize" not in screen.press("]").cursor and screen.body[0].startswith("In main")


def test_a_call_that_scatters_leads_and_says_so(write):
    path = write("call.folded", "main;other 200\n" + "".join(f"main;lookup;step_{n} 80\n" for n in range(10)))
    first = findings(path)[0]
    assert (first["kind"], first["function"], first["total"]) == ("call", "lookup", 800) and "scatters" in first["text"]
    with explorer(path) as screen:
        assert "lookup ◀ hot" in screen.settle().cursor and "step_0" in screen.text


def test_a_flat_profile_says_so_and_gives_its_largest_parts(write):
    parts = {"parse": 35, "check": 30, "emit": 20, "link": 15}
    path = write("flat.folded", "".join(f"main;run;{part};{part}_{n // 5};leaf_{part}_{n} 10\n"
                                        for part, count in parts.items() for n in range(count)) + "main;tiny 1\n")
    found = findings(path)
    assert [(one["function"], one["total"]) for one in found[:4]] == [(part, 10 * count) for part, count in parts.items()]
    with explorer(path) as screen:
        assert "parse ◀ hot" in screen.settle().cursor and "The profile is flat" in screen.text
        assert all(part in screen.text for part in parts)


def test_a_profile_without_any_large_part_marks_no_row(write):
    path = write("level.folded", "".join(f"main;step_{n} 1\n" for n in range(1000)))
    with explorer(path) as screen:
        assert "The profile is flat" in screen.settle().text and "0.1%" not in screen.cursor


def test_a_sum_of_rows_never_hides_much(write):
    text = "main;first 370\n" + "".join(f"main;pass_{n:02} {39 - n}\n" for n in range(22))
    with explorer(write("wide.folded", text)) as screen:
        sums = [float(row.split("%")[0]) for row in screen.settle().press("G").body if "smaller rows" in row]
        assert len(sums) == 1 and sums[0] <= 20


def test_interrupts_fold_into_what_they_stopped(write):
    interrupt = "asm_sysvec_apic_timer_interrupt_[k];irq_exit_rcu_[k];__do_softirq_[k]"
    path = write("irq.folded", f"app!main;app!work 70\napp!main;app!work;{interrupt} 10\n"
                               f"app!main;libc.so.6!memcpy 15\napp!main;libc.so.6!memcpy;{interrupt} 5\n")
    folded = functions("--libraries=fold", path)
    assert {name: (row["self"], row["total"]) for name, row in folded.items()} == {"main": (0, 100), "work": (80, 80),
                                                                                   "memcpy": (20, 20)}
    assert "asm_sysvec" not in perfwalk("tree", "--libraries=fold", path).stdout
    assert functions(path)["__do_softirq"]["self"] == 15


def test_six_samples_are_a_blind_spot_and_mark_nothing(write):
    path = write("short.txt", script({f"main;step_{n}": 1 for n in range(6)}))
    assert findings(path)[0]["kind"] == "blind"
    with explorer(path) as screen:
        assert "Only 6 samples" in screen.settle().lines[-3] and "◀ hot" not in screen.text
    assert "blind" not in [one["kind"] for one in findings(write("long.txt", script({"main;a": 80, "main;b": 40})))]


@pytest.mark.parametrize("unnamed, kinds", [(15, ["line", "blind"]), (50, ["blind", "line"])])
def test_a_blind_spot_leads_if_it_could_hide_more_than_the_first_finding(write, unnamed, kinds):
    text = "app!main;app!work 400\n" + "".join(f"app!main;app!0x{0x1000 + n:x} 10\n" for n in range(unnamed))
    assert [one["kind"] for one in findings(write("unnamed.folded", text))[:2]] == kinds


def test_work_with_no_code_of_the_program_above_it_is_a_finding(write):
    path = write("threads.folded", "app!main;app!work 20\nlibc.so.6!start_thread;libz.so.1!deflate;libz.so.1!fill 80\n")
    assert [(one["function"], one["total"]) for one in findings(path)] == [("deflate", 80), ("work", 20)]
    assert findings("--libraries=show", path)[0]["total"] == 80


def test_a_profile_that_samples_waiting_threads_opens_on_what_ran():
    path = corpus("firefox-samply/samply-windows-rust.json.gz")
    with explorer(path) as screen:
        assert "g02_problem.exe" in screen.settle().body[1] and "20,911 samples" in screen.lines[0]
        assert "samples (63,297 samples)" in screen.press("v").text and "cpu-time (20,911 samples)" in screen.text
    assert "20,911 samples" in perfwalk("symbols", path).stdout.splitlines()[0]
    assert report("hot", path)["event"] == "samples"


def footer(screen):
    below_rule = screen.text.rsplit("───", 1)[1]
    return " ".join(below_rule.split())


def pane(screen):
    rows = screen.text.split("Cost  Findings\n")[1].split("───")[0]
    return [" ".join(row.split()) for row in rows.splitlines()]


def test_a_figure_that_is_summed_over_callers_says_so(write):
    path = write("sum.folded", "main;a;hash 300\nmain;b;hash 200\nmain;a 250\nmain;b 250\n")
    with explorer(path) as screen:
        assert screen.settle().cursor.startswith("30.0%") and "50.0% hash" in footer(screen)
        assert "summed over several callers, and this row has 30.0%" in footer(screen)


def test_a_finding_within_an_earlier_call_is_marked(write):
    path = write("call.folded", "main;other 200\n" + "".join(f"main;lookup;step_{n} 80\n" for n in range(10)))
    with explorer(path) as screen:
        rows = screen.settle().press("7").body[1:4]
        assert [row.split(maxsplit=2)[2] for row in rows] == ["lookup", "other", "step_0 within #1"]
    assert "step_0  (within #1)" in perfwalk("hot", path).stdout


def test_a_blind_spot_keeps_its_rank_and_gets_a_row_worth_seeing(write):
    text = "".join(f"app!main;app!{part};app!{part}_{n} 10\n" for part, count in (("parse", 38), ("emit", 20)) for n in range(count))
    text += "".join(f"app!main;app!link;app!0x{0x100 + n // 10:x};app!0x{0x1000 + n:x} 10\n" for n in range(30))
    with explorer(write("unnamed.folded", text), size=(80, 30)) as screen:
        def order():
            return [row.split()[:2] for row in pane(screen) if "%" in row.split()[0]]
        screen.settle()
        first = order()
        while "have no names" not in footer(screen):
            assert screen.press("]") and order() == first and "1 of " not in footer(screen)
        assert screen.cursor.startswith("11.4%") and "this row has 11.4%" in footer(screen)


def test_a_short_run_has_no_figure(write):
    path = write("short.txt", script({"main;a": 45, "main;b": 15}))
    assert "\n          Only 60 samples" in perfwalk("hot", path).stdout


def switched(tmp_path, stretches, sampled, user_only=False):
    """A thread that runs for each (from, to, is then pre-empted), with samples of 1 ms. Times are in milliseconds."""
    class Switches(PerfData):
        def attr(self, event):
            whole = bytearray(super().attr(event))
            whole[43] |= 4  # context_switch
            whole[40] |= 0x20 if user_only else 0  # exclude_kernel
            return bytes(whole)

    data = Switches([Event(BASIC)])
    data.comm("app")
    for start, end, is_preempted in stretches:
        data.add_with_trailer(14, b"", PID, PID, start * 10**6, 0)
        for time in sampled:
            if start < time <= end:
                data.sample(0x1000, time=time * 10**6 - 1, period=10**6)
        data.add_with_trailer(14, b"", PID, PID, end * 10**6, 0x6000 if is_preempted else 0x2000)
    return data.save(tmp_path / "perf.data")


def test_after_a_change_of_event_the_list_is_of_what_is_shown(tmp_path):
    path = switched(tmp_path, [(100, 200, True), (900, 1000, False)], range(1001))
    with explorer(path) as screen:
        screen.settle().press("1")
        for event in "wall time", "200 samples":
            screen.press("v").wait_for_frame(event).settle()
            assert "1 of " in footer(screen) and "hot path" not in footer(screen)
    queued = [one["text"] for one in findings(path) if "queue" in one["text"]]
    assert len(queued) == 1 and "machine is less busy" in queued[0] and "threads" not in queued[0]


def test_time_in_the_kernel_is_named_whichever_event_is_asked_for(tmp_path):
    path = switched(tmp_path, [(100, 300, False)], range(120, 301, 20), user_only=True)
    for options in (), ("--event", "cpu-clock"), ("--event", "wall-time"):
        assert findings(*options, path)[0]["text"].startswith("95% of the CPU time was in the kernel")
    with explorer(path) as screen:
        assert "[running in the kernel, not sampled]" in screen.settle().cursor


def test_the_source_view_folds_interrupts(write, tmp_path):
    source = write("work.c", "void work(void) {\n    spin();\n}\n")
    frames = f"\t10 work+0x1 (/home/me/app)\n  {source}:2\n\t20 main+0x1 (/home/me/app)\n\n"
    interrupt = "\tffffffff81000010 asm_sysvec_apic_timer_interrupt+0x1 ([kernel.kallsyms])\n"
    path = write("irq.txt", "".join(f"app 7/7 {10 + step / 1000:.6f}: 1000000 cpu-clock:\n" + interrupt * (step % 2) + frames
                                    for step in range(200)))
    with explorer(path) as screen:
        screen.settle().press("a").wait_for("Source").settle()
        assert "spin();" in screen.cursor and "100.0%" in screen.cursor and "asm_sysvec" not in screen.text
