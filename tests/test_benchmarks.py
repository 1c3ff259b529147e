import inspect
import json
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import typer

import sharekit
from benchmarks import meter
from benchmarks.__main__ import main
from benchmarks.features import GROUPS
from benchmarks.inputs.resampling import resampled
from benchmarks.inputs.store import Store
from benchmarks.jobs import FailedError, Feature, Program, SkippedError
from benchmarks.report import markdown
from benchmarks.results import Results
from sharekit.cli.app import build_app

FEATURES = [feature for group in GROUPS.values() for feature in group if feature.has_function]
pytestmark = pytest.mark.skipif(not Path("/usr/bin/time").exists(), reason="needs GNU time")


def python(code, output=None):
    return Program([sys.executable, "-c", code], output)


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)
def test_each_job_suits_both_its_command_and_its_function(feature, tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "keep", lambda _, name, write: tmp_path / name)
    job = feature.job(Store(tmp_path, None), 1_000)
    if feature.on_cluster:
        job = job.with_options(scheduler="tcp://127.0.0.1:1")
    function, arguments, options = json.loads(job.in_library().words[-1])
    inspect.signature(getattr(sharekit, function)).bind(*arguments, **options)

    words = list(map(str, job.on_command_line().words[3:]))
    command = typer.main.get_command(build_app(words[0]))
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    known = {name for parameter in command.params for name in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= known


def test_memory_is_the_childs_alone(tmp_path):
    _ballast = b"x" * (100 << 20)
    idle, _ = meter.run(python("print(1)"), tmp_path)
    busy, printed = meter.run(python("print(len(b'x' * (60 << 20)))"), tmp_path)
    assert idle["peak_mb"] < 50
    assert busy["peak_mb"] - idle["peak_mb"] == pytest.approx(60, abs=5)
    assert printed == str(60 << 20)


@pytest.mark.parametrize(
    ("program", "error", "reason"),
    [
        (python("exit('no room')"), FailedError, "exit 1: no room"),
        (python("print('done')", "out.csv"), FailedError, "wrote no out.csv"),
        (python("open('out.csv', 'w')", "out.csv"), FailedError, "wrote no out.csv"),
        (python("", "."), FailedError, "wrote no"),
        (python(""), FailedError, "wrote no result"),
        (Program(["no-such-peer"]), SkippedError, "no-such-peer is not installed"),
    ],
)
def test_a_run_without_a_result_is_no_timing(tmp_path, program, error, reason):
    with pytest.raises(error, match=reason):
        meter.run(program, tmp_path)


def test_a_run_says_what_it_skips_and_resumes(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("SHAREKIT_DATA", raising=False)
    path = tmp_path / "figures.json"
    words = [
        "--only",
        "keygen",
        "schema",
        "--sizes",
        "small",
        "--repeats",
        "1",
        "--json",
        str(path),
    ]
    assert main(words) == 0
    first = capsys.readouterr()
    assert "command skipped: it needs flows/cicids2017_webattacks_balanced.csv" in first.out
    ways = json.loads(path.read_text())["features"]["keygen"]["small"]
    assert ways["library"]["wall_s"] < ways["library"]["imports_s"]
    assert main(words) == 0
    second = capsys.readouterr()
    assert "keygen" in first.err
    assert "keygen" not in second.err
    assert second.out == first.out


def test_a_file_of_something_else_is_kept(tmp_path):
    path = tmp_path / "notes.json"
    path.write_text("[1]")
    with pytest.raises(SystemExit, match="holds no benchmark results"):
        main(["--only", "help", "--json", str(path)])
    assert path.read_text() == "[1]"


def test_the_table_gives_growth_and_the_peers_ratio():
    results = Results(None)
    for size, wall_s, peak_mb in (("ten-times", 12, 150), ("usual", 3, 100)):
        results.put("job", size, "command", {"wall_s": wall_s, "cpu_s": 2, "peak_mb": peak_mb})
    results.put("job", "usual", "other", {"wall_s": 7.5, "cpu_s": 7, "peak_mb": 2_000})
    results.put("job", "ten-times", "other", {"failed": "exit 9"})
    lines = markdown({"Jobs": [Feature("job", "A job", print, "rows", usual=500)]}, results)
    assert lines.splitlines()[-4:] == [
        "| A job | 500 rows | 3.0 | 2.0 | 100 | | | | other 7.5 s, 2,000 MB: **2.5×** |",
        "| | 5,000 rows | 12 (×4.0) | 2.0 | 150 (×1.5) | | | | other failed |",
        "",
        "- A job (ten-times), other failed: exit 9",
    ]


def test_resampling_adds_distinct_numbers_and_keeps_common_ones():
    sizes = ["0"] * 500 + [str(1_000 + 17 * n) for n in range(499)] + ["-"]
    rates = [f"{n % 101 / 100:.2f}" for n in range(1_000)]
    source = pa.table({"size": sizes, "rate": rates, "kind": ["tcp", "udp"] * 500})
    table = pa.concat_tables(resampled(source, 20_000, seed=0)).to_pydict()
    assert len(table["size"]) == 20_000
    assert table["size"].count("0") == pytest.approx(10_000, abs=300)
    assert len(set(table["size"])) > 5_000
    assert max(int(cell) for cell in table["size"] if cell != "-") == 9_466
    assert set(table["rate"]) == set(rates)
    assert set(table["kind"]) == {"tcp", "udp"}
