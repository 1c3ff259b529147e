"""What an output may replace, where it may go, and what a failed run leaves."""

import gzip
import subprocess
import sys
import time

import pytest

import sharekit
from sharekit import InputError, OutputError, UsageError
from tests.captures import files

COUNT = "wc -c {}"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("pcapng", [False, True])
def test_raw_capture_is_replaced_only_by_force(tmp_path, key, office, pack, pcapng):
    frame = files.read_frames(office)[0]  # ARP, so that the raw capture too is only headers.
    blocks = files.section() + files.interface(1, snap=262_144) + files.packet_block(frame)
    raw = pack(blocks if pcapng else files.pcap([frame]))
    source, target = tmp_path / "b", tmp_path / ("a" if pack is bytes else "a.gz")
    source.write_bytes(raw)
    target.write_bytes(raw)
    with pytest.raises(OutputError, match="did not write"):
        sharekit.anonymize(source, target, key=key)
    assert target.read_bytes() == raw
    for options in ({"force": True}, {"keep_payload": True}, {"reverse": True}, {}):
        sharekit.anonymize(source, target, key=key, **options)
    assert target.read_bytes() != raw


def test_text_replaces_no_capture(tmp_path, run, bundle, release, office):
    folder = sharekit.views(bundle.bundle, tmp_path / "reports", run=COUNT).folder
    capture = release(office).output
    with pytest.raises(OutputError, match="output is text"):
        sharekit.reveal(bundle.secret, folder, capture)
    assert len(files.read_frames(capture)) == 80
    assert (
        "no address was restored"
        in run("reveal", bundle.secret, folder, "-o", capture, "--force").stderr
    )
    assert "view-0" in sharekit.reveal(bundle.secret, folder, capture).output.read_text()


def test_run_replaces_its_own_reports_but_not_the_analysts(tmp_path, bundle):
    folder = tmp_path / "reports"
    sharekit.views(bundle.bundle, folder, run=COUNT)
    for number in (1, 2, 3, 3):
        sharekit.views(bundle.bundle, folder, run="wc -l {}", view=number)
    assert sharekit.reveal(bundle.secret, folder, tmp_path / "out").hashes_checked
    (folder / "report-02.txt").write_text("a week's work")
    with pytest.raises(OutputError, match="report-02"):
        sharekit.views(bundle.bundle, folder, run=COUNT)
    assert (folder / "report-02.txt").read_text() == "a week's work"
    sharekit.views(bundle.bundle, folder, run=COUNT, force=True)
    assert "view-02" in (folder / "report-02.txt").read_text()


def test_nothing_for_the_owner_goes_into_a_bundle(tmp_path, bundle, office, key):
    folder = sharekit.views(bundle.bundle, tmp_path / "views").folder
    (bundle.bundle / "sub").mkdir()
    (tmp_path / "link").symlink_to(bundle.bundle / "sub")
    for place in (bundle.bundle / "x", tmp_path / "link" / "x"):
        with pytest.raises(OutputError, match="inside the bundle"):
            sharekit.reveal(bundle.secret, folder, place, force=True)
        with pytest.raises(OutputError, match="inside the bundle"):
            sharekit.anonymize(office, place, key=key, reverse=True)
        with pytest.raises(OutputError, match="inside the bundle"):
            sharekit.multiview(office, tmp_path / "other", secret=place)
        with pytest.raises(OutputError, match="inside the bundle"):
            sharekit.keygen(place)
        assert not place.exists()


def test_empty_and_gzipped_reports_are_refused(tmp_path, bundle):
    with pytest.raises(UsageError, match="printed nothing"):
        sharekit.views(bundle.bundle, tmp_path / "reports", run="true {}")
    assert not (tmp_path / "reports").exists()
    folder = sharekit.views(bundle.bundle, tmp_path / "views").folder
    for content, message in ((b"", "every report"), (gzip.compress(b"text"), "uncompressed")):
        for number in (1, 2, 3):
            (folder / f"report-0{number}.txt").write_bytes(content)
        with pytest.raises(InputError, match=message):
            sharekit.reveal(bundle.secret, folder, tmp_path / "out")


def test_error_on_a_later_input_names_the_finished_outputs(tmp_path, run, key, office):
    (tmp_path / "bad.pcap").write_bytes(office.read_bytes() + b"\xff" * 32)
    said = run("anonymize", office, "bad.pcap", "--key", key, "-o", "out").stderr
    assert "bad.pcap is damaged" in said
    assert "kept: out/office.anon.pcap." in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["office.anon.pcap"]


def test_termination_stops_the_command_and_leaves_nothing(tmp_path, bundle):
    script = "trap 'touch stopped; exit' TERM; touch started; while :; do sleep 0.05; done"
    command = [sys.executable, "-m", "sharekit", "views", bundle.bundle, "-o", "reports", "--run"]
    with subprocess.Popen([*command, f'sh -c "{script}" {{}}'], cwd=tmp_path) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 143
    assert (tmp_path / "stopped").exists()
    assert not (tmp_path / "reports").exists()
