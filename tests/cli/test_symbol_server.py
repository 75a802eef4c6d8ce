"""PDBs from a symbol store on loopback that redirects, compresses, stalls, lies and returns login pages."""
import gzip
from urllib.parse import unquote

import pytest
from support.cli import perfwalk, report, tool
from support.etl import Trace
from support.servers import send, serving, stay_silent
from support.windows_builds import build_c, write_trace


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build_c(tmp_path_factory.mktemp("app"))


@pytest.fixture
def trace(app, tmp_path):
    return write_trace(tmp_path, app, [app.addresses_of("exported_work")[0]])


@pytest.fixture
def env(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}


def cached(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def store(files):
    return lambda request: send(request, files[request.path]) if request.path in files else request.send_error(404)


def fetch(answer, trace, env):
    with serving(answer) as server:
        result = perfwalk("top", "--symbol-server", f"{server.url}/Token/", trace, env=env)
    result.asked = list(server.asked.queue)
    return result


@pytest.mark.parametrize("layout", ["plain", "lower case", "two tiers", "cabinet"])
def test_layouts(app, trace, env, tmp_path, layout):
    folder = f"app.pdb/{app.pdb_key}"
    tool("gcab", "-cnz", tmp_path / "packed", app.pdb)
    files = {"plain": {f"/Token/{folder}/app.pdb": app.pdb.read_bytes()},
             "lower case": {f"/Token/{folder.lower()}/app.pdb": app.pdb.read_bytes()},
             "two tiers": {"/Token/index2.txt": b"", f"/Token/ap/{folder}/app.pdb": app.pdb.read_bytes()},
             "cabinet": {f"/Token/{folder}/app.pd_": (tmp_path / "packed").read_bytes()}}[layout]
    result = fetch(store(files), trace, env)
    assert "exported_work" in result.stdout and "Fetched symbols for app.exe" in result.stderr and "Token" not in result.stderr
    assert [path.read_bytes() for path in cached(tmp_path)] == [app.pdb.read_bytes()]
    assert fetch(store(files), trace, env).asked == [] and "exported_work" in perfwalk("top", trace, env=env).stdout


def test_a_redirect_to_a_compressed_file_of_unknown_length(app, trace, env):
    def answer(request):
        if request.path == "/blob":
            send(request, gzip.compress(app.pdb.read_bytes()), Content_Encoding="gzip", Content_Length=None)
        else:
            send(request, b"", 302, Location="/blob")
    assert "exported_work" in fetch(answer, trace, env).stdout


def test_a_time_stamp_leads_to_the_binary_and_that_to_the_pdb(app, env, tmp_path):
    trace = write_trace(tmp_path, app, [app.addresses_of("hidden_work")[0]], identity="time stamp")
    files = {f"/Token/app.exe/{app.link_time:08X}{app.size:x}/app.exe": app.path.read_bytes(),
             f"/Token/app.pdb/{app.pdb_key}/app.pdb": app.pdb.read_bytes()}
    result = fetch(store(files), trace, env)
    assert "hidden_work" in result.stdout and result.asked == list(files)


@pytest.mark.parametrize("fault, words", [
    ("another build", "from another build"), ("login page", "sent a web page"), ("cut", "did not send the whole file"),
    ("cut unannounced", "cut short"), ("huge", "larger than the limit"), ("stall", "timed out"), (401, "wants a login"),
    (403, "refused access"), (429, "is busy"), (500, "HTTP 500"), (503, "is busy"), (404, "was not found"),
    ("pointer", r"points to \\share\app.pdb"), ("local redirect", "app.exe was not fetched")])
def test_a_server_at_fault_leaves_nothing_and_names_nothing(app, trace, env, tmp_path, fault, words):
    whole = app.pdb.read_bytes()
    other = build_c(tmp_path / "other", seed=2).pdb.read_bytes() if fault == "another build" else b""
    answers = {"another build": lambda request: send(request, other),
               "login page": lambda request: send(request, b"\n<!DOCTYPE html><title>Sign in</title>"),
               "cut": lambda request: send(request, whole[:-100], Content_Length=len(whole)),
               "cut unannounced": lambda request: send(request, whole[:-100], Content_Length=None),
               "huge": lambda request: send(request, whole, Content_Length=2**40),
               "stall": lambda request: (send(request, whole[:100], Content_Length=len(whole)), stay_silent(request)),
               "pointer": store({f"/Token/app.pdb/{app.pdb_key}/file.ptr": rb"PATH:\\share\app.pdb"}),
               "local redirect": lambda request: send(request, b"", 302, Location=f"file://{app.pdb}")}
    patience = {"PERFWALK_FETCH_TIMEOUT": "1"} if fault == "stall" else {}
    result = fetch(answers.get(fault, lambda request: request.send_error(fault)), trace, {**env, **patience})
    assert words in result.stderr and "exported_work" not in result.stdout and cached(tmp_path) == []


def test_costliest_first_and_names_are_only_data(app, env, tmp_path):
    trace = Trace()
    trace.thread(1, 2)
    for index, (name, samples) in enumerate([("light.pdb", 1), ("a b#?%.pdb", 3), ("..", 2), ("new\nline.pdb", 2)]):
        trace.image(1, (index + 1) << 20, 0x1000, f"C:\\{index}.dll")
        trace.identity(1, (index + 1) << 20, app.guid, index + 1, name)
        for time in range(samples):
            trace.sampled_stack(100 * index + 10 * time + 10, 1, 2, [(index + 1) << 20])
    (tmp_path / "trace.etl").write_bytes(trace.to_bytes())
    asked = [unquote(path.split("/")[2]) for path in fetch(store({}), tmp_path / "trace.etl", env).asked]
    assert list(dict.fromkeys(name for name in asked if name != "index2.txt")) == ["a b#?%.pdb", "light.pdb"]


def test_a_set_variable_makes_no_connection(trace, env):
    with serving(store({})) as server:
        problems = report("symbols", trace, env={**env, "_NT_SYMBOL_PATH": f"srv*C:\\symbols*{server.url}"})["problems"]
    assert server.asked.empty() and problems
    assert "--symbol-server" in perfwalk("top", "--symbol-server", "C:\\symbols", trace, status=2).stderr
