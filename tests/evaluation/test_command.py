import json
import stat

import pytest

import sharekit
from sharekit import InputError, OutputError, UsageError
from tests.kdd import ROOT


@pytest.fixture
def files(parts, tmp_path):
    for name, part in zip(("real", "holdout", "fresh"), parts, strict=True):
        part[:600].to_csv(tmp_path / f"{name}.csv", header=False, index=False)
    return tmp_path


def test_a_clean_release_exits_0_with_owner_only_reports(cli, files):
    result = cli(
        "evaluate", "real.csv", "fresh.csv", "--holdout", "holdout.csv", "--json", "v.json"
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("This release passed all 4 checks.")
    assert "Warning" not in result.stderr
    assert json.loads((files / "v.json").read_text())["verdict"] == "pass"
    for name in ("v.json", "fresh.csv.report.html"):
        assert stat.S_IMODE((files / name).stat().st_mode) == 0o600


def test_a_copy_exits_1(cli, files):
    result = cli("evaluate", "real.csv", "real.csv", "-o", "report.html")
    assert result.returncode == 1
    assert result.stderr.startswith("Do not share this release")
    assert "Do not share this release" in (files / "report.html").read_text()


def test_the_format_of_a_release_does_not_change_the_result(parts, files):
    real, fresh = files / "real.csv", parts[2][:600]
    fresh.rename(columns=str.upper).iloc[:, ::-1].to_csv(
        files / "b.csv", sep=";", decimal=",", index=False
    )
    fresh.drop(columns="difficulty").to_parquet(files / "c.parquet")
    first, *others = (
        sharekit.evaluate(real, files / name).figures
        for name in ("fresh.csv", "b.csv", "c.parquet")
    )
    assert others == [first, first]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda t: t.drop(columns=["flag", "hot"]),
            "lacks 2 of that table's columns .'flag', 'hot'",
        ),
        (lambda t: t.drop(columns="label"), "lacks 1 of that table's columns .'label'"),
        (lambda t: t.assign(src_bytes="many"), "'src_bytes' is empty or holds another kind"),
        (lambda t: t[:12], "12 row.s., too few"),
    ],
)
def test_a_release_that_cannot_be_compared_is_refused(parts, change, cause):
    with pytest.raises(InputError, match=cause):
        sharekit.evaluate(parts[0][:100], change(parts[2][:100]))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"output": "fresh.csv"}, OutputError),
        ({"json_output": "real.csv"}, OutputError),
        ({"json_output": "fresh.csv.privacy.json"}, OutputError),
        ({"min_accuracy": 95}, UsageError),
        ({"delta": 1e-5}, UsageError),
    ],
)
def test_bad_options_are_refused_and_lose_nothing(files, monkeypatch, options, error):
    monkeypatch.chdir(files)
    before = {path: path.read_bytes() for path in files.iterdir()}
    with pytest.raises(error):
        sharekit.evaluate("real.csv", "fresh.csv", **options)
    assert {path: path.read_bytes() for path in files.iterdir()} == before


@pytest.mark.parametrize("text", ["", "[]", '{"epsilon": "small"}', "[" * 100_000])
def test_a_damaged_statement_is_refused(files, text):
    (files / "fresh.csv.privacy.json").write_text(text)
    with pytest.raises(InputError, match="not a privacy statement"):
        sharekit.evaluate(files / "real.csv", files / "fresh.csv")


def test_a_capture_is_compared_with_a_capture_only(files):
    capture = ROOT / "examples" / "office.pcap"
    assert sharekit.evaluate(capture, capture, output=files / "report.html").verdict == "fail"
    assert "Do not share" in (files / "report.html").read_text()
    with pytest.raises(InputError, match=r"real\.csv is no capture"):
        sharekit.evaluate(files / "real.csv", capture)
    with pytest.raises(InputError, match="missing does not exist"):
        sharekit.evaluate(capture, files / "missing")
    with pytest.raises(UsageError, match="synthetic tables only"):
        sharekit.evaluate(capture, capture, min_accuracy=0.5)


def test_an_anonymized_table_is_vetted_as_one_only_when_asked(tmp_path):
    real, release, key = (tmp_path / name for name in ("real.csv", "release.csv", "key"))
    rows = (f"10.0.{row % 7}.{row % 50 + 1},{row},tcp\n" for row in range(200))
    real.write_text("src_ip,bytes,proto\n" + "".join(rows))
    sharekit.keygen(key)
    sharekit.anonymize(real, key=key, output=release)
    assert sharekit.evaluate(real, release, anonymized=True).verdict != "fail"
    assert sharekit.evaluate(real, real, anonymized=True).verdict == "fail"
    as_synthetic = sharekit.evaluate(real, release)
    assert as_synthetic.verdict == "fail"
    assert "--anonymized" in as_synthetic.notes[-1]
