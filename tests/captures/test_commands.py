"""The capture commands as a user runs them."""

import bz2
import gzip
import lzma
import os
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import sharekit
from tests.captures.files import KEY, pcap, read_frames

ROOT = Path(__file__).parents[2]


def test_keygen(tmp_path, run):
    assert run("keygen", "a.key").returncode == 0
    first = (tmp_path / "a.key").read_text()
    assert re.fullmatch("[0-9a-f]{64}\n", first)
    assert (tmp_path / "a.key").stat().st_mode & 0o777 == 0o600
    assert run("keygen", "a.key").returncode == 2
    assert (tmp_path / "a.key").read_text() == first != sharekit.keygen(tmp_path / "b").read_text()


def test_file_folder_and_pipe_give_the_same_release(tmp_path, cli, run, key, office):
    (tmp_path / "b.pcap.gz").write_bytes(gzip.compress(office.read_bytes()))
    key.write_bytes(b"\xef\xbb\xbf" + KEY.hex().upper().encode() + b"\r\n")
    done = run("anonymize", office, "--key", key)
    expected = (tmp_path / "office.anon.pcap").read_bytes()
    assert done.stdout == ""
    assert all(word in done.stderr for word in ("Mapped", "Cut", "In the clear", "pseudonymized"))

    run("anonymize", office, "b.pcap.gz", "--key", key, "-o", "many")
    assert (tmp_path / "many/office.anon.pcap").read_bytes() == expected
    assert gzip.decompress((tmp_path / "many/b.anon.pcap.gz").read_bytes()) == expected
    piped = cli("anonymize", "-", "--key", key, input=office.read_bytes(), text=False)
    assert piped.stdout == expected


def test_live_pipe_is_not_held_up(key, office):
    command = [sys.executable, "-m", "sharekit", "anonymize", "-", "--key", key]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pcap(read_frames(office)[:1]))
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 60)[0]
        assert len(process.stdout.read(24 + 16 + 42)) == 82


def test_summaries_say_what_is_exposed(tmp_path, run, key, office):
    (tmp_path / "killed.pcap").write_bytes(office.read_bytes()[:-3])
    said = run("anonymize", "killed.pcap", "--key", key, "--keep-payload").stderr
    assert "passwords" in said
    assert "mid-packet" in said
    assert b"Host: " in (tmp_path / "killed.anon.pcap").read_bytes()
    assert "wrong key cannot be" in run("anonymize", office, "--key", key, "--reverse").stderr
    said = " ".join(run("anonymize", office, "--key", key, "--strict").stderr.split())
    assert all(word in said for word in ("TOS", "MSS", "scale", "urgent", "differences", "32768"))
    for scheme in (1, 2):
        said = " ".join(run("multiview", office, "-o", scheme, "--scheme", scheme).stderr.split())
        assert "view indistinguishability" in said
        assert "not from the number of views" in said
        assert ("usually reveals" in said) == (scheme == 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("anonymize notes.txt --key site.key", "notes.txt is not a pcap"),
        ("anonymize missing.pcap --key site.key", "cannot read missing.pcap"),
        ("anonymize . --key site.key -o out.pcap", ". is a folder; name the captures"),
        ("anonymize a.pcap notes.txt --key site.key -o out", "notes.txt is not a pcap"),
        ("anonymize a.pcap --key notes.txt", "notes.txt is not a key"),
        (f"anonymize a.pcap --key {KEY.hex()}", "cannot read the key file given"),
        ("anonymize a.pcap --key site.key -o a.pcap", "also an input"),
        ("anonymize - --key site.key -o a.pcap", "also an input"),
        ("anonymize a.pcap --key site.key -o site.key", "also an input"),
        ("anonymize a.pcap --key site.key -o no/such/out.pcap", "cannot write"),
        ("anonymize a.pcap ./a.pcap --key site.key -o out", "two inputs"),
        ("anonymize a.pcap a.pcap --key site.key -o one.pcap", "give -o a folder"),
        ("anonymize a.pcap --key site.key --reverse --strict", "cannot undo"),
        ("multiview notes.txt", "notes.txt is not a pcap"),
        ("multiview a.pcap -o n/e/w", "there is no folder n/e;"),
        ("multiview a.pcap -o -", "standard output"),
        ("multiview a.pcap --secret -", "standard output"),
        ("keygen -", "standard output"),
        ("multiview -", "not from a pipe"),
        ("views a.pcap", "a bundle is a folder"),
        ("reveal site.key .", "not a sharekit secret"),
        pytest.param(f"reveal {'x' * 300} .", "cannot read", id="name too long"),
    ],
)
def test_mistakes_get_one_message_and_change_nothing(
    tmp_path, cli, run, key, office, arguments, message
):
    shutil.copy(office, tmp_path / "a.pcap")
    (tmp_path / "notes.txt").write_text("abcd" * 9)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with (tmp_path / "a.pcap").open("rb") as stdin:
        words = arguments.split()
        done = cli(*words, stdin=stdin) if words[1] == "-" else run(*words)
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert KEY.hex() not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("ending", "pack", "fix"),
    [
        ("bz2", bz2.compress, "bunzip2"),
        ("xz", lzma.compress, "unxz"),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True), "unzstd"),
    ],
)
def test_capture_in_another_compression_is_named(tmp_path, run, key, office, ending, pack, fix):
    (packed := tmp_path / f"a.pcap.{ending}").write_bytes(pack(office.read_bytes()))
    for words in (["anonymize", packed, "--key", key], ["multiview", packed]):
        done = run(*words)
        assert done.returncode == 2
        assert f"plain or gzipped; unpack it first, with `{fix}`" in done.stderr


def test_compiled_kernels_load_without_numba(tmp_path, key, office):
    script = (
        "import sys, sharekit; sharekit.anonymize(sys.argv[1], 'out', key='site.key', strict=True);"
        "print(*{'numba', 'pandas', 'pydantic', 'scapy', 'scipy', 'tensorflow'} & set(sys.modules))"
    )
    sharekit.anonymize(office, tmp_path / "warm", key=key, strict=True)
    assert subprocess.check_output([sys.executable, "-c", script, office], cwd=tmp_path) == b"\n"


def test_damaged_or_unwritable_kernel_cache_only_costs_time(tmp_path, monkeypatch):
    from sharekit.ingest.capture.compiled import _cached

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    assert _cached("kernel", lambda: b"first") == _cached("kernel", lambda: b"second") == b"first"
    stored = tmp_path / "kernels" / "kernel"
    stored.write_bytes(stored.read_bytes()[:-1])
    assert _cached("kernel", lambda: b"third") == b"third"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: stored)
    assert _cached("kernel", lambda: b"fourth") == b"fourth"


def test_example_capture_is_what_its_builder_makes(tmp_path, office):
    subprocess.run([sys.executable, ROOT / "examples/make/office.py", tmp_path / "new"], check=True)
    assert (tmp_path / "new").read_bytes() == office.read_bytes()


@pytest.mark.parametrize(
    "page", ["captures.md", "multiview.md", "vetting-captures.md", "anonymizing-tables.md"]
)
def test_documented_commands_work(tmp_path, tshark, page):
    """Runs each console block's commands, and looks for the output that it shows."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    text = (ROOT / "docs" / page).read_text()
    steps = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL)).split("$ ")[1:]
    assert steps
    for command, *shown in map(str.splitlines, steps):
        options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.STDOUT, "text": True}
        said = subprocess.check_output(["bash", "-o", "pipefail", "-c", command], **options)
        assert [line for line in shown if line != "..." and line not in said] == []
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
