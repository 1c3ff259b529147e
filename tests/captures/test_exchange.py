"""multiview, views and reveal together, and what each refuses."""

import json
import shutil
import sys

import pytest
from scapy.layers.l2 import Ether

import sharekit
from sharekit import InputError, OutputError, UsageError
from sharekit.anonymize import documents
from sharekit.anonymize.exchange import Secret
from tests.captures.files import pcap, read_frames

COUNT = ["wc", "-c", "{}"]


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_revealed_capture_has_the_true_addresses(tmp_path, bundle, office):
    made = sharekit.views(bundle.bundle, tmp_path / "views")
    assert [path.name for path in made.files] == ["view-01.pcap", "view-02.pcap", "view-03.pcap"]
    result = sharekit.reveal(bundle.secret, made.folder, tmp_path / "real.pcap")
    before, after = (
        [
            Ether(frame).sprintf("%IP.src% %IP.dst% %IPv6.src% %ARP.pdst% %IPerror.dst%")
            for frame in frames
        ]
        for frames in (read_frames(office), read_frames(result.output))
    )
    assert before == after
    assert result.output.stat().st_mode & 0o777 == bundle.secret.stat().st_mode & 0o777 == 0o600
    assert (bundle.bundle / "seed.pcap").stat().st_size == made.files[0].stat().st_size


def test_one_view_at_a_time_adds_up_to_all(tmp_path, bundle):
    together = sharekit.views(bundle.bundle, tmp_path / "all")
    for number in (2, 3):
        sharekit.views(bundle.bundle, tmp_path / "each", view=number)
    with pytest.raises(InputError, match=r"lacks 1 of the 3 .*view-01"):
        sharekit.reveal(bundle.secret, tmp_path / "each", tmp_path / "out")
    last = sharekit.views(bundle.bundle, tmp_path / "each", view=1)
    assert last.receipt.read_bytes() == together.receipt.read_bytes()


def test_more_views_than_one_pass_writes(tmp_path, office):
    made = sharekit.multiview(office, tmp_path / "bundle", views=101)
    files = sharekit.views(made.bundle, tmp_path / "all").files
    alone = sharekit.views(made.bundle, tmp_path / "one", view=70).files[0]
    assert (len(files), alone.name) == (101, "view-070.pcap")
    assert files[69].read_bytes() == alone.read_bytes()


def test_command_sees_one_view_and_no_shell(tmp_path, bundle):
    script = "import sys, glob; print(len(glob.glob(sys.argv[1] + '/.*/*/*.pcap')), sys.argv[3:])"
    folder = tmp_path / "my reports; echo"
    command = f"""{sys.executable} -c "{script}" '{folder}' {{}} $HOME ; * > x"""
    made = sharekit.views(bundle.bundle, folder, run=command)
    assert {path.read_text() for path in made.files} == {"1 ['$HOME', ';', '*', '>', 'x']\n"}
    assert sorted(folder.iterdir()) == [made.receipt, *made.files]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("false {}", "status 1"),
        ("no-such-program {}", "cannot run"),
        ("wc", "needs"),
        ("wc '{}", "quotes"),
    ],
)
def test_bad_command_leaves_nothing(tmp_path, bundle, command, message):
    with pytest.raises(UsageError, match=message):
        sharekit.views(bundle.bundle, tmp_path / "reports", run=command)
    assert not (tmp_path / "reports").exists()


def test_reports_of_two_commands_are_not_one_set(tmp_path, bundle):
    sharekit.views(bundle.bundle, tmp_path / "reports", run=COUNT)
    sharekit.views(bundle.bundle, tmp_path / "reports", run="wc -l {}", view=1)
    with pytest.raises(InputError, match="lacks 2"):
        sharekit.reveal(bundle.secret, tmp_path / "reports", tmp_path / "out")


def test_reports_added_to_a_folder_of_views(tmp_path, bundle):
    folder = sharekit.views(bundle.bundle, tmp_path / "views").folder
    for number in (1, 2, 3):
        (folder / f"report-0{number}.csv").write_text(f"view,{number}")
    result = sharekit.reveal(bundle.secret, folder, tmp_path / "out")
    assert result.output.read_text() == f"view,{Secret.read(bundle.secret).real_view}"
    assert not result.hashes_checked


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_text("edited"), "does not match the receipt"),
        (lambda path: path.unlink(), "cannot read"),
        (lambda path: (path.unlink(), path.symlink_to("receipt.json")), "is a link"),
    ],
)
def test_a_fault_in_any_report_gets_the_same_error(tmp_path, bundle, harm, message):
    made = sharekit.views(bundle.bundle, tmp_path / "reports", run=COUNT)
    errors = set()
    for report in made.files:
        shutil.copytree(made.folder, tmp_path / "copy")
        harm(tmp_path / "copy" / report.name)
        with pytest.raises(InputError, match=message) as refusal:
            sharekit.reveal(bundle.secret, tmp_path / "copy", tmp_path / "out")
        errors.add(str(refusal.value).replace(report.name, "REPORT"))
        shutil.rmtree(tmp_path / "copy")
    assert len(errors) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", [b"PK\x03\x04\0\0", pcap([b"frame"], 147), b"\x1f\x8bxx"])
def test_an_unreadable_report_is_refused_whichever_view_it_is(tmp_path, bundle, content):
    folder = sharekit.views(bundle.bundle, tmp_path / "views").folder
    for bad in (1, 2, 3):
        for number in (1, 2, 3):
            (folder / f"report-0{number}.txt").write_bytes(content if number == bad else b"fine")
        with pytest.raises(InputError, match=f"report-0{bad}"):
            sharekit.reveal(bundle.secret, folder, tmp_path / "out")


def test_wrong_or_damaged_secret(tmp_path, bundle, office, key):
    folder = sharekit.views(bundle.bundle, tmp_path / "reports", run=COUNT).folder
    other = sharekit.multiview(office, tmp_path / "other", views=3)
    with pytest.raises(OutputError, match="another bundle"):
        sharekit.views(other.bundle, folder)
    edit_json(bundle.secret, lambda secret: secret["content"].update(time_shift_us=1))
    wrong = {other.secret: "not the secret of", bundle.secret: "damaged"}
    wrong |= dict.fromkeys((key, office, folder / "receipt.json"), "not a sharekit secret")
    for secret, message in wrong.items():
        with pytest.raises(InputError, match=message):
            sharekit.reveal(secret, folder, tmp_path / "out")


def resealed(**changes):
    def change(document):
        document["content"].update(changes)
        document["check"] = documents.digest(document["content"])

    return lambda bundle: edit_json(bundle / "manifest.json", change)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda b: (b / "seed.pcap").write_bytes((b / "seed.pcap").read_bytes()[:-1]), "changed"),
        (
            lambda b: edit_json(b / "manifest.json", lambda m: m["content"].update(views=2)),
            "changed",
        ),
        (lambda b: edit_json(b / "manifest.json", lambda m: m.update(version=2)), "version 1"),
        (lambda b: (b / "manifest.json").write_text('{"a":' * 100_000), "damaged"),
        (lambda b: (b / "manifest.json").write_text("{" + " " * 2**21), "not a sharekit manifest"),
        (
            lambda b: (b / "seed.pcap").symlink_to((b / "seed.pcap").rename(b / "moved")),
            "is a link",
        ),
        (shutil.rmtree, "cannot read"),
        (resealed(views=10**9), "damaged"),
        (resealed(seed=5), "damaged"),
        (resealed(ipv4_prefix_bits="24"), "damaged"),
        (resealed(slots=1), "changed"),
    ],
)
def test_changed_bundle(tmp_path, bundle, harm, message):
    harm(bundle.bundle)
    with pytest.raises(InputError, match=message):
        sharekit.views(bundle.bundle, tmp_path / "views")
    assert not (tmp_path / "views").exists()


@pytest.mark.parametrize("options", [{"views": 0}, {"scheme": 3}, {"prefix": 7}, {"prefix6": 129}])
def test_impossible_settings(tmp_path, office, options):
    with pytest.raises(UsageError, match=f"--{next(iter(options))} must be"):
        sharekit.multiview(office, tmp_path / "bundle", **options)


@pytest.mark.parametrize("frames", [[], [bytes(60)]])
def test_trace_without_addresses(tmp_path, frames):
    (tmp_path / "in").write_bytes(pcap(frames))
    with pytest.raises(InputError, match="no IP address"):
        sharekit.multiview(tmp_path / "in", tmp_path / "bundle")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_trace_that_changes_between_passes(tmp_path, office):
    trace = tmp_path / "in"
    trace.write_bytes(office.read_bytes())

    def shorten(stage, done, total):
        trace.write_bytes(pcap(read_frames(office)[:5]))

    with pytest.raises(InputError, match="changed while"):
        sharekit.multiview(trace, tmp_path / "bundle", progress=shorten)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_secret_stays_outside_the_bundle_and_is_never_replaced(tmp_path, bundle, office, key):
    before = bundle.secret.read_bytes()
    with pytest.raises(UsageError, match="inside the bundle"):
        sharekit.multiview(office, tmp_path / "new", secret=tmp_path / "new" / "secret")
    with pytest.raises(OutputError, match="already exists"):
        sharekit.multiview(office, tmp_path / "new", secret=bundle.secret)
    with pytest.raises(OutputError, match="not an empty folder"):
        sharekit.multiview(office, bundle.bundle, secret=tmp_path / "fresh")
    with pytest.raises(OutputError, match="holds a secret"):
        sharekit.anonymize(office, bundle.secret, key=key)
    folder = sharekit.views(bundle.bundle, tmp_path / "reports", run=COUNT).folder
    for precious in (bundle.secret, key):
        with pytest.raises(OutputError):
            sharekit.reveal(bundle.secret, folder, precious)
    assert bundle.secret.read_bytes() == before
