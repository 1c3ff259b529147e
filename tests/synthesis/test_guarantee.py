"""The premises of the guarantee, checked on whole runs."""

import importlib
import json
import zipfile

import dp_accounting
import numpy as np
import pytest

import sharekit
from sharekit.privacy.dpsgd import clipped_gradient_sum, noisy_gradients
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.stream import SecureStream
from tests.kdd import NAMES, changed, example_lines, write_lines

pytestmark = pytest.mark.usefixtures("_brief_training")

LINES = example_lines(2_500)
EXTRA_ROWS = {
    "typical": LINES[0],
    "extreme": changed(
        LINES[0],
        **{
            **dict.fromkeys(NAMES, 9e9),
            "protocol_type": "tcp",
            "service": "http",
            "flag": "SH",
            "label": "normal",
        },
    ),
    "outside": changed(LINES[0], service="only-one-row", hot="", count="1.5", label="NEPTUNE."),
}


def released_bytes(release):
    table, statement, model = release.files
    with zipfile.ZipFile(model) as archive:
        members = [archive.read(name) for name in archive.namelist()]
    return [table.read_bytes(), statement.read_bytes(), *members]


def run(folder, lines, **options):
    folder.mkdir()
    return sharekit.synth(
        write_lines(folder / "real.csv", lines),
        epsilon=6.7,
        output=folder / "out.csv",
        save_model=folder / "model",
        **options,
    )


class Replay:
    """Records one run's noisy answers, then gives a neighbouring run the very same ones."""

    def __init__(self, monkeypatch):
        self.answers, self.gaps, self.gradients = {}, {}, []
        self.gradient_norms = []
        release, seeded = Ledger.release, np.random.default_rng

        def replayed_release(ledger, name, raw):
            if name not in self.answers:
                self.answers[name] = raw, release(ledger, name, raw)
            self.gaps[name] = np.linalg.norm(raw - self.answers[name][0])
            return self.answers[name][1]

        def replayed_gradients(ledger, step, records, **options):
            last_row = list(records)[-1].codes[-1:]
            for index, gradients in enumerate(noisy_gradients(ledger, step, records, **options)):
                if index == len(self.gradients):
                    self.gradients.append(gradients)
                batch = next(c.codes for c in records if len(c.codes))[:9]
                without, with_it = (
                    clipped_gradient_sum(options["losses"], options["layers"], rows, 1.0)
                    for rows in (batch, np.vstack([batch, last_row]))
                )
                squares = [np.sum((a - b) ** 2) for a, b in zip(without, with_it, strict=True)]
                self.gradient_norms.append(sum(squares) ** 0.5 / options["clip_norm"])
                yield self.gradients[index]

        monkeypatch.setattr(Ledger, "release", replayed_release)
        adversarial = importlib.import_module("sharekit.synth.adversarial")
        monkeypatch.setattr(adversarial, "noisy_gradients", replayed_gradients)
        monkeypatch.setattr(np.random, "default_rng", lambda seed=None: seeded(0))


@pytest.mark.parametrize(
    ("recipe", "extras"), [("default", list(EXTRA_ROWS)), ("paper", ["extreme"])]
)
def test_a_row_reaches_the_release_only_through_bounded_noisy_answers(
    tmp_path, monkeypatch, recipe, extras
):
    replay = Replay(monkeypatch)
    original = run(tmp_path / "original", LINES, recipe=recipe)
    charged = [step["name"] for step in original.statement["steps"]]
    assert charged == [*replay.answers, "discriminators"]
    assert len(replay.gradients) == original.statement["steps"][-1]["repeats"]
    for extra in extras:
        neighbour = run(tmp_path / extra, [*LINES, EXTRA_ROWS[extra]], recipe=recipe)
        assert all(0.3 < gap <= 1 + 1e-9 for gap in replay.gaps.values()), replay.gaps
        assert released_bytes(neighbour) == released_bytes(original)
    assert 0.3 < max(replay.gradient_norms) <= 1 + 1e-5


def test_a_value_held_by_one_row_appears_in_no_output(tmp_path):
    outside = changed(LINES[0], service="only-one-row", src_bytes=987_654_321, label="normal")
    inside = changed(LINES[0], protocol_type="tcp", service="http_2784", label="sqlattack")
    stream = SecureStream(_key=b"s" * 32)
    release = run(tmp_path / "run", [outside, inside, *LINES], rows=50_000, _stream=stream)
    assert "only-one-row" in " ".join(release.owner_notes)
    for content in released_bytes(release):
        assert b"only-one-row" not in content
        assert b"987654321" not in content
    assert not release.table.isin(["http_2784", "sqlattack"]).any(axis=None)
    assert release.table["src_bytes"].max() < 1e8


def test_the_row_count_is_noisy(tmp_path):
    counts = {
        run(
            tmp_path / str(key),
            LINES,
            recipe="classes",
            _stream=SecureStream(_key=bytes([key]) * 32),
        ).rows
        for key in range(3)
    }
    assert len(counts) == 3
    assert all(abs(count - len(LINES)) < 60 for count in counts)


def test_the_statement_alone_lets_a_recipient_recompute_epsilon(trained):
    statement = json.loads(trained.files[1].read_bytes())
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-4)
    for step in statement["steps"]:
        event = dp_accounting.GaussianDpEvent(step["noise_multiplier"])
        if step["sampling_rate"] < 1:
            event = dp_accounting.PoissonSampledDpEvent(step["sampling_rate"], event)
        accountant.compose(event, step["repeats"])
    assert 6.68 < accountant.get_epsilon(statement["delta"]) <= statement["epsilon"] <= 6.7
    assert (statement["delta"], statement["unit"], statement["version"]) == (1e-6, "one row", 1)
    assert statement["adjacency"] == "add or remove one unit"


def test_a_run_without_privacy_is_marked_everywhere(tmp_path):
    real = write_lines(tmp_path / "real.csv", LINES)
    sharekit.synth(real, unsafe_no_privacy=True, save_model=tmp_path / "model")
    release = sharekit.sample(tmp_path / "model", output=tmp_path / "out.arff")
    assert (release.statement["private"], release.statement["epsilon"]) == (False, None)
    assert release.statement["summary"].startswith("NOT PRIVATE")
    assert "NOT-PRIVATE" in (tmp_path / "out.arff").read_text().splitlines()[0]
