import contextlib
import json
import subprocess
import sys
import time

import pandas as pd
import pytest

import sharekit
from sharekit import InputError, OutputError, SharekitError
from tests.kdd import EXAMPLE, NAMES, example_lines, write_lines

BUDGET = ("--epsilon", 6.7)


def test_help_and_version_load_no_heavy_library(cli):
    assert cli("--version").stdout.startswith("sharekit 0.")
    for command in ("synth", "sample", "schema"):
        assert f"Examples:\n    sharekit {command} " in cli(command, "--help").stdout


def test_default_names_the_summary_and_the_running_total(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "home"))
    write_lines(tmp_path / "lab.txt", [*example_lines(2_000), "stray line"])
    first = run("synth", "lab.txt", "--epsilon", 3, "--recipe", "classes")
    assert (first.returncode, first.stdout) == (0, "")
    assert first.stderr.startswith("Wrote ")
    assert "owner's eyes only:\n  1 line(s)" in first.stderr
    statement = json.loads((tmp_path / "lab.synthetic.txt.privacy.json").read_bytes())
    assert statement["data"]["rows"] == len(
        pd.read_csv(tmp_path / "lab.synthetic.txt", header=None)
    )

    assert (
        "2 run(s): epsilon = 7"
        in run("synth", "lab.txt", "--epsilon", 4, "--recipe", "classes").stderr
    )
    unsafe = run("synth", "lab.txt", "--unsafe-no-privacy", "--recipe", "classes")
    assert "NOT PRIVATE" in unsafe.stderr
    assert (tmp_path / "lab.NOT-PRIVATE.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("synth", "missing.csv", *BUDGET), "missing.csv: No such file"),
        (("synth", "empty.csv", *BUDGET), "empty.csv: it is empty"),
        (("synth", "other.csv", *BUDGET), "other.csv: its first line could be"),
        (("synth", "few.csv", *BUDGET), "few.csv: too few rows"),
        (("synth", "few.csv", "--epsilon", 0), "epsilon must be positive"),
        (("synth", "few.csv"), "--epsilon 6.7"),
        (("synth", "few.csv", *BUDGET, "-o", "nowhere/out.csv"), "cannot write nowhere/out.csv"),
        (("synth", "few.csv", *BUDGET, "-o", "./few.csv"), "few.csv is also an input"),
        (("sample", "few.csv", "-o", "out.csv"), "few.csv: it is damaged, or is not a model"),
        (("sample", "m", "-o", "out.csv", "--where", "label"), "COL=VALUE"),
    ],
)
def test_bad_usage_gives_one_message_and_writes_nothing(run, tmp_path, arguments, cause):
    files = {"empty.csv": [], "other.csv": ["a,b", "c,d"], "few.csv": example_lines(12)}
    for name, lines in files.items():
        write_lines(tmp_path / name, lines)
    result = run(*arguments)
    assert result.returncode == 2
    [message] = result.stderr.splitlines()
    assert cause in message
    assert {path.name for path in tmp_path.iterdir()} == set(files)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": 0}, "rows must be"),
        ({"rows": 1e3}, "rows must be"),
        ({"output": "new/"}, "names a folder"),
        ({"recipe": "best"}, "no recipe"),
        ({"unsafe_no_privacy": True}, "no guarantee"),
        ({"schema": "zeek"}, "neither a schema file"),
        ({"label": "verdict"}, "no label column"),
        ({"output": "out.xlsx"}, "in that format"),
        ({"output": "."}, "folder"),
        ({"output": "a", "save_model": "a"}, "another output"),
    ],
)
def test_bad_options_are_refused_before_any_row_is_read(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SharekitError, match=cause):
        sharekit.synth(EXAMPLE, epsilon=1, progress=lambda *_: pytest.fail("began"), **options)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda t: t.assign(service=pd.factorize(t["service"])[0]),
            "service: .* not in the schema",
        ),
        (lambda t: t.assign(label=t["label"].replace("normal", "ok")), "'ok'"),
        (lambda t: t.assign(count=t["count"] / 1_000), "count: .* not in the schema"),
        (lambda t: t.assign(count=t["count"] * 1_000), "count: .* out of range"),
        (lambda t: t.assign(label=t["label"].replace("neptune", "flood")), "'flood'"),
        (lambda t: t.iloc[:0], "too few rows"),
    ],
)
def test_a_table_that_mostly_misses_the_schema_is_refused(spoil, cause):
    with pytest.raises(InputError, match=cause):
        sharekit.synth(spoil(pd.read_csv(EXAMPLE, names=NAMES)), epsilon=6.7)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), OutputError)],
)
def test_an_interrupted_run_leaves_the_old_output_and_nothing_else(
    trained, tmp_path, fault, raised
):
    def interrupt(stage, done, total):
        raise fault

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised):
        sharekit.sample(trained.model, output=tmp_path / "out.csv", progress=interrupt)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


def test_a_terminated_run_leaves_no_partial_file(trained, tmp_path):
    arguments = ["sample", trained.files[2], "-o", tmp_path / "out.csv", "--rows", "100000000"]
    with subprocess.Popen([sys.executable, "-m", "sharekit", *arguments]) as process:
        while process.poll() is None and not any(map(has_content, tmp_path.iterdir())):
            time.sleep(0.1)
        process.terminate()
    assert process.returncode == 143
    assert list(tmp_path.iterdir()) == []


def has_content(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size > 0
