"""The inputs that each fuzz target starts from. usage: seeds.py TARGET DIRECTORY"""
import gzip
import lzma
import struct
import subprocess
import sys
from pathlib import Path

from support.cli import is_installed

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"

PROGRAM = """
struct point { int x, y; } points[8];
extern int other(int);
static inline __attribute__((always_inline)) int norm(struct point *p) { return p->x * p->x + other(p->y); }
static __attribute__((noinline)) int sum(int n) { int s = 0; while (n--) s += norm(&points[n & 7]); return s; }
EXPORT int start(int n) { return sum(n) + norm(points); }
"""

RECORDS = """
struct Base { long id; virtual long get(); };
namespace n { template <class T> struct Node : Base {
    unsigned ready : 1, mode : 3; union { T *item; char tag; }; Node *next; T cells[2][3]; }; }
typedef struct { short x, y; } Point;
n::Node<Point> *head; Point origin; __thread Point *mine;
long Base::get() { return id + mine->y; }
void fill(Point *);
long walk(n::Node<Point> &first, int k) {
    Point local; fill(&local);
    for (auto *p = first.next; p != head; p = p->next)
        switch (p->mode) { case 0: k += p->item->y; break; case 1: k *= p->cells[1][k].x; break;
                           case 2: origin.y++; break; case 3: k -= p->get(); break; case 4: k ^= local.y; }
    return k;
}
"""

VARIANTS = """
#![no_std]
#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
pub enum Shape<'a> { Dot, Line(u32, &'a [u16]), Group { next: Option<&'a Shape<'a>>, size: u64 } }
#[no_mangle] pub fn size(mut shape: &Shape) -> u64 {
    loop { match shape { Shape::Group { next: Some(next), .. } => shape = next, Shape::Group { size, .. } => return *size,
                         Shape::Line(_, [first, ..]) => return *first as u64, _ => return 0 } }
}
"""

SMALL = ["-g", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]

TEXTS = {
    "objdump": [b"0000000000001000 <.data>:\n    1000:\tldr\tx0, [x0, #8]  // 8\n    1004:\tcbz\tx0, 0x1000\n"
                b"    1008:\tbl\t0x40\n", b" 1000:\tcall   0x1010\n 1005:\tjmp    QWORD PTR [rip+0x2] # 0x100d\n"],
    "names": [b"_ZN4core3ptr13drop_in_place17h0123456789abcdefE", b"_RNvCs1234_7mycrate3foo.llvm.12",
              b"_ZNSt6vectorIiSaIiEE9push_backERKi", b"<a::B<c::D> as e::F<(u8, &str)>>::g::{{closure}}",
              b"void n::f<int>(std::pair<int, char>) const", b"a::impl$3::f<enum2$<b::C<ref$<str$> > > >",
              b"std::operator<< <char>(std::ostream&)"],
    "cargo-target": [b"time:   0.002; rss:   44MB ->   52MB (   +8MB)\texpand_crate\n"
                     b"time:   0.022; rss:   28MB ->   63MB (  +35MB)\ttotal\n",
                     b'time: {"pass":"total","time":0.02,"rss_start":28000000,"rss_end":63000000}\n'
                     b"target/debug/deps/app.d: /registry/src/index/app-1.0.0/src/lib.rs\n"],
    "uftrace": [b"Ftrace!\0"],
    "kallsyms": [b"ffffffff81000000 T _text\nffffffff81000040 t idle\nffffffff81000200 T _etext\n"
                 b"ffffffffc0000000 t read\t[disk]\n"],
    "jit-map": [b"1000 40 JS:*main app.js:1\n1040 100 Builtin:Add\n0x1020 0x10 again\n"],
}


def jitdump() -> bytes:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), 100 + kind) + body

    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 1, 0)
    lines = record(2, struct.pack("<3Q2I", 0x1000, 1, 0x1000, 3, 0) + b"app.js\0")
    load = record(0, struct.pack("<2I4Q", 7, 7, 0x1000, 0x1000, 4, 1) + b"main\0\x90\x90\x90\xc3")
    return header + lines + load + record(1, struct.pack("<2I5Q", 7, 7, 0x2000, 0x1000, 0x2000, 4, 1))


def run(directory: Path, *command: str) -> bool:
    return is_installed(command[0]) and subprocess.run(command, cwd=directory, check=True).returncode == 0


def compile_seeds(target: str, directory: Path) -> None:
    """Binaries are built here so that none has to be kept. Without the compiler there are none."""
    source = directory / "app.c"
    source.write_text(PROGRAM + ("" if target == "elf" else "int other(int n) { return n + 1; }"))
    small = [*SMALL, "-O1", "-DEXPORT=", "app.c"]
    if target == "elf":
        run(directory, "gcc", *small, "-o", "gcc")
        run(directory, "gcc", *small, "-gdwarf-4", "-gz", "-o", "packed")
        run(directory, "clang", *small, "-o", "clang")
    elif is_installed("lld-link") and run(directory, "clang", "--target=x86_64-pc-windows-msvc", "-O1", "-g", "-gcodeview",
                                          "-DEXPORT=__declspec(dllexport)", "-c", "app.c", "-o", "app.obj"):
        run(directory, "lld-link", "/debug", "/entry:start", "/subsystem:console", "/nodefaultlib", "/Brepro",
            "/pdbaltpath:app.pdb", "app.obj")
        for path in directory.glob("app.*"):
            if path.suffix not in (".c", ".pdb" if target == "pdb" else ".exe"):
                path.unlink()
    source.unlink()


def compile_typed_seeds(directory: Path) -> None:
    (directory / "app.cpp").write_text(RECORDS)
    (directory / "app.rs").write_text(VARIANTS)
    for compiler, *flags in (("g++", "-O2"), ("g++", "-O0", "-gdwarf-2"), ("clang++", "-O2")):
        run(directory, compiler, *SMALL, *flags, "-fno-rtti", "-ftls-model=initial-exec", "app.cpp",
            "-o", compiler + flags[0])
    if run(directory, "rustc", "-g", "-O", "-Cpanic=abort", "--crate-type=lib", "--emit=obj", "app.rs"):
        run(directory, "gcc", *SMALL, "app.o", "-o", "rustc")
    for path in directory.glob("app.*"):
        path.unlink()


def compile_self_profile(directory: Path) -> None:
    (directory / "app.rs").write_text("#![no_std] #[derive(Clone)] pub struct P(u8); const N: u8 = 1 + 2;\n"
                                      "impl P { pub fn get(&self) -> u8 { (|| self.0 ^ N)() } }")
    run(directory, "env", "RUSTC_BOOTSTRAP=1", *["rustc", "-O", "--crate-type=lib", "--emit=obj", "app.rs", "-Zself-profile",
        "-Zself-profile-events=generic-activity,query-provider,args,llvm"] if is_installed("rustc") else ["true"])
    for path in directory.glob("app.*"):
        path.unlink()


def write_seeds(target: str, directory: Path) -> list[Path]:
    """Fills the directory with the target's seeds and the inputs that once made it fail."""
    directory.mkdir(parents=True, exist_ok=True)
    made = list(TEXTS.get(target, []))
    if target == "jitdump":
        made = [jitdump()]
    if target == "input":
        text = "main;wörk 3\nmain 1\n"
        made = [gzip.compress(text.encode(), mtime=0), lzma.compress(text.encode()), text.encode("utf-16")]
        made += [min((path.read_bytes() for path in folder.rglob("*") if path.is_file()), key=len)
                 for folder in sorted((FIXTURES / "seeds").iterdir())]
    if target in ("elf", "pdb", "pe"):
        compile_seeds(target, directory)
    if target == "self-profile":
        compile_self_profile(directory)
    if target == "code":
        compile_typed_seeds(directory)
    kept = [path for kind in ("seeds", "findings") for path in sorted((FIXTURES / kind / target).rglob("*"))]
    for number, content in enumerate(made + [path.read_bytes() for path in kept if path.is_file()]):
        (directory / f"seed-{number}").write_bytes(content)
    return sorted(directory.iterdir())


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
