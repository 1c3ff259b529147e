import importlib

import numpy as np

from sharekit.encoding import keys
from sharekit.privacy.dpsgd import clipped_gradient_sum, noisy_gradients
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.partitions import noisy_partitions

prepare = importlib.import_module("sharekit.synth.prepare")


class Replay:
    """Records one run's noisy answers, then gives a neighbouring run the very same ones."""

    def __init__(self, monkeypatch):
        self.answers, self.gaps, self.gradients = {}, {}, []
        self.selections = {}
        self.gradient_norms, self.examples = [], []
        release, seeded = Ledger.release, np.random.default_rng

        def replayed_release(ledger, name, raw):
            if ledger.step(name).query.has_threshold:
                # Items are numbered by the rows, so these answers are replayed further up.
                self.answers.setdefault(name, None)
                return release(ledger, name, raw)
            if name not in self.answers:
                self.answers[name] = raw, release(ledger, name, raw)
            self.gaps[name] = np.linalg.norm(raw - self.answers[name][0])
            return self.answers[name][1]

        def replayed_gradients(ledger, step, records, **options):
            self.examples.append(np.concatenate([chunk.codes for chunk in records]))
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

        find_common_values = prepare.find_common_values

        def replayed_values(*arguments):
            return self.selections.setdefault("values", find_common_values(*arguments))

        def replayed_keys(ledger, step, holdings, **limits):
            chosen = noisy_partitions(ledger, step, holdings, **limits)
            return self.selections.setdefault("keys", chosen)

        monkeypatch.setattr(prepare, "find_common_values", replayed_values)
        monkeypatch.setattr(keys, "noisy_partitions", replayed_keys)
        monkeypatch.setattr(Ledger, "release", replayed_release)
        adversarial = importlib.import_module("sharekit.synth.adversarial")
        monkeypatch.setattr(adversarial, "noisy_gradients", replayed_gradients)
        monkeypatch.setattr(np.random, "default_rng", lambda seed=None: seeded(0))
