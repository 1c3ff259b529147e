"""anonymize, multiview and views on a real cluster, against the same calls without one."""

import gzip
import io
import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from random import Random

import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether

import sharekit
from sharekit import InputError, UsageError
from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.anonymize.exchange import Secret
from sharekit.cluster import remote
from sharekit.ingest.hosts.addresses import from_text, to_text
from tests.captures.files import KEY, pcap, read_frames
from tests.captures.processes import LINGERING, have_ended, started

OFFICE = Path(__file__).parents[2] / "examples" / "office.pcap"
MAC = "02:00:00:00:00:01"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """All names are relative, and mean nothing in the workers' own folder."""
    monkeypatch.chdir(tmp_path)
    Path("key").write_text(KEY.hex())


@pytest.fixture
def captures():
    frames, names = read_frames(OFFICE), ["a.pcap", "b.pcap.gz", "c.pcap", "d.pcap", "e.pcap"]
    # Some of these get pseudonyms that look like multicast.
    frames += [
        Ether(src=MAC, dst=MAC) / IP(src=f"{n}.2.3.4", dst="239.1.1.1") for n in range(1, 224, 3)
    ]
    for number, name in enumerate(names):
        content = pcap(frames[number::5], fraction=number)
        Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return names


@pytest.fixture
def tables():
    for number in range(3):
        rows = (f"{n}.1.{number}.9,10.0.0.{n},C{n}x,{n},name{n}\n" for n in range(1, 224))
        Path(f"{number}.csv").write_text("src_ip,peer,uid,bytes,user\n" + "".join(rows))
    return ["0.csv", "1.csv", "2.csv"]


def taken(folder):
    """All that is in a folder, hidden files too. It is then out of the next run's way."""
    found = {path.name: (path.read_bytes(), path.stat().st_mode) for path in Path(folder).iterdir()}
    shutil.rmtree(folder)
    return found


def losing(cluster, loses):
    return cluster.losing_a_worker(after_jobs=loses) if loses else nullcontext()


@pytest.mark.parametrize(
    ("options", "loses"), [({}, 3), ({"strict": True}, 0), ({"keep_payload": True}, 0)]
)
def test_anonymize(cluster, captures, tables, monkeypatch, options, loses):
    inputs = captures if options.get("strict") else [*captures, *tables]

    def there_and_back(scheduler):
        monkeypatch.setenv("SHAREKIT_HOME", "home")
        made = sharekit.anonymize(inputs, "out", key="key", scheduler=scheduler, **options)
        released = [file.output for file in made.files]
        back = sharekit.anonymize(released, "back", key="key", reverse=True, scheduler=scheduler)
        records = [*map(taken, Path("home/pseudonyms").iterdir())]
        return made, back, taken("out"), taken("back"), records

    expected = there_and_back(None)
    with losing(cluster, loses):
        assert there_and_back(cluster.address) == expected
    assert expected[-1][0]
    assert not any(file.ambiguities for file in expected[1].files)


def test_workers_read_the_owners_schema(cluster, tables):
    sharekit.schema(tables[0], output="own.toml")
    options = {"key": "key", "schema": "own.toml", "blank": "bytes"}
    expected = sharekit.anonymize(tables, "out", **options), taken("out")
    made = sharekit.anonymize(tables, "out", scheduler=cluster.address, **options)
    assert (made, taken("out")) == expected


def test_collision_between_two_workers_files_stops_the_run(cluster):
    (host,) = PrefixCipher.cryptopan(KEY).reverse(from_text(["127.0.0.1"], 4))
    for name, source in (("a", to_text(host)), ("b", "127.0.0.1")):
        Path(name).write_bytes(pcap([IP(src=source, dst="10.0.0.1")], 101))
    with pytest.raises(InputError, match="collide"):
        sharekit.anonymize(["a", "b"], "out", key="key", scheduler=cluster.address)
    assert [*taken("out")] == ["a.anon.pcap"]


@pytest.mark.parametrize(("source", "output"), [("-", "out"), (OFFICE, "-"), ("fifo", "out")])
def test_pipes_are_refused(cluster, source, output):
    os.mkfifo("fifo")
    with pytest.raises(UsageError, match="cannot reach a pipe"):
        sharekit.anonymize(source, output, key="key", scheduler=cluster.address)


@pytest.mark.parametrize(
    ("kind", "options", "loses"), [("captures", {"strict": True}, 4), ("tables", {"scheme": 2}, 0)]
)
def test_multiview(cluster, request, monkeypatch, kind, options, loses):
    inputs, sent, seal = request.getfixturevalue(kind), io.BytesIO(), remote.SealedJob

    def bundled(scheduler):
        made = sharekit.multiview(inputs, "b", scheduler=scheduler, _random=Random(0), **options)
        owners, content = Secret.read(made.secret), made.secret.read_bytes()
        made.secret.unlink()
        return (made, content, taken("b")), owners

    monkeypatch.setattr(remote, "SealedJob", lambda *job: pickle.dump(job, sent) or seal(*job))
    expected, owners = bundled(None)
    with losing(cluster, loses):
        assert bundled(cluster.address)[0] == expected
    assert owners.fields_key in sent.getvalue()
    assert owners.migrations[4].key not in sent.getvalue()
    assert not [*Path().glob(".*")]


@pytest.mark.parametrize(
    ("kind", "command", "loses"),
    [("captures", None, 0), ("tables", None, 0), ("captures", "sh sum.sh {}", 2)],
)
def test_views(cluster, request, kind, command, loses):
    Path("sum.sh").write_text('cksum "$1"')
    sharekit.multiview(request.getfixturevalue(kind), "b", views=6)
    expected = sharekit.views("b", "out", run=command), taken("out")
    with losing(cluster, loses):
        made = sharekit.views("b", "out", run=command, scheduler=cluster.address)
    assert (made, taken("out")) == expected
    assert len({content for content, _ in expected[1].values()}) > 3


@pytest.mark.parametrize("command", ["sh fail.sh {}", "no-such-program {}"])
def test_failing_command_is_reported_alike(cluster, capfd, command):
    Path("fail.sh").write_text('echo "at ${1##*/}" >&2; case "$1" in *-0[34].pcap) exit 7; esac')
    sharekit.multiview(OFFICE, "b", views=5)
    said = []
    for scheduler in (None, cluster.address):
        with pytest.raises(UsageError, match=r"status 7 on view-03|cannot run") as refusal:
            sharekit.views("b", "out", run=command, scheduler=scheduler)
        said.append((str(refusal.value), capfd.readouterr().err))
        assert not Path("out").exists()
    assert said[0] == said[1]


def test_stopping_the_coordinator_stops_the_workers_commands(cluster, tmp_path):
    sharekit.multiview(OFFICE, "b", views=1)
    os.mkfifo("alive")
    words = ["views", "b", "-o", "out", "--run", LINGERING, "--scheduler", cluster.address]
    with subprocess.Popen([sys.executable, "-m", "sharekit", *words]) as process:
        commands = started(tmp_path, process)
        process.send_signal(signal.SIGTERM)
    assert have_ended(commands)
    assert not Path("out").exists()
