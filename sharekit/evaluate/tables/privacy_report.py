"""The privacy checks, in words and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from sharekit.evaluate.intervals import ERROR_RATE, Estimate
from sharekit.evaluate.report import Check, Exhibit, Lines, Part, Section, Status, Table
from sharekit.evaluate.tables import copies, inference, membership
from sharekit.evaluate.tables.inference import Gain
from sharekit.evaluate.tables.measure import Attacks, Measurements
from sharekit.evaluate.tables.membership import Attack, Strength
from sharekit.privacy.bounds import AttackLimits

_QUESTIONS = {
    "copies": "Does it contain copies of real rows?",
    "membership": "Can someone tell which rows it was made from?",
    "attribute_inference": "Does it reveal hidden values of those rows?",
    "singling_out": "Does it help to single out one of those rows?",
}
_TOO_FEW = "There are too few rows to rule out a serious leak; give a larger holdout."
_TOO_ALIKE = "The rows are too few, or too much alike, to tell copies from chance."
_LISTED_COLUMNS = 8


def report_privacy(found: Measurements, limits: AttackLimits | None) -> Part:
    attacks, objection = found.attacks, found.control.objection
    findings = {"copies": _judge_copies(found)}
    if attacks is None:
        same = "It needs the same holdout."
        findings["membership"] = ("not tested", str(objection))
        findings["attribute_inference"] = findings["singling_out"] = ("not tested", same)
    else:
        findings["membership"] = _judge_membership(attacks.membership, limits)
        findings["attribute_inference"] = _judge_inference(attacks.attributes)
        findings["singling_out"] = _judge_singling_out(attacks.singling_out)
    figures = {
        "control": objection or "holdout",
        "confidence": 1 - ERROR_RATE,
        "copies": {
            "against_holdout": list(map(asdict, found.copies.by_holdout)),
            "against_real_rows": list(map(asdict, found.copies.by_real_rows)),
        },
        "membership": attacks
        and {
            attack.name: {**asdict(attack.strength), "control": asdict(attack.control)}
            for attack in attacks.membership
        },
        "allowed_by_epsilon": limits
        and {
            **asdict(limits),
            "auc": limits.auc,
            "success_rate": limits.success_rate,
            "true_positive_rates": _allowed_rates(limits),
        },
        "attribute_inference": attacks and {n: asdict(g) for n, g in attacks.attributes.items()},
        "singling_out": attacks and asdict(attacks.singling_out),
    }
    return Part(
        [Check(name, _QUESTIONS[name], *finding) for name, finding in findings.items()],
        figures={"privacy": figures},
        sections=[_section(found, limits)],
    )


def _status(*, leaks: bool, ruled_out: bool) -> Status:
    return "fail" if leaks else "pass" if ruled_out else "not tested"


def _judge_copies(found: Measurements) -> tuple[Status, str]:
    if found.is_same_table:
        return "fail", "Yes: it is the real table, row for row."
    tests = [*found.copies.by_holdout, *found.copies.by_real_rows]
    worst = max(tests, key=lambda test: test.excess.low)
    leaks = worst.excess.low > copies.MAX_EXCESS
    shown = worst if leaks else tests[0]
    near = "near" if leaks else "all but exact"
    kind = "exact" if shown.kind.startswith("exact") else f"exact or {near}"
    counted = f"of its rows are {kind} copies of a distinctive real row"
    if shown.of_real_rows:
        counted = f"of the real rows are distinctive and have an {kind} copy in it"
    rates = f"{shown.found:.2%} {counted}, where chance gives {shown.by_chance:.2%}."
    # New times prove little, so only the tests without them can rule copying out.
    firsts = [*found.copies.by_holdout[:1], *found.copies.by_real_rows[:1]]
    ruled_out = any(test.rules_out_copying for test in firsts if test.kind != copies.TIMED)
    caveat = "" if found.copies.by_holdout else " A few disguised copies show only with a holdout."
    status = _status(leaks=leaks, ruled_out=ruled_out and not found.copies.doubt)
    return status, {
        "fail": f"Yes: {rates}",
        "pass": f"No more than by chance: {rates}{caveat}",
        "not tested": found.copies.doubt or _TOO_ALIKE,
    }[status]


def _judge_membership(attacks: Sequence[Attack], limits: AttackLimits | None) -> tuple[Status, str]:
    broken = [a for a in attacks if limits and a.strength.breaks(limits)]
    strong = broken or [attack for attack in attacks if attack.strength.is_too_high]
    best = max(strong or attacks, key=lambda attack: attack.strength.auc.value).strength
    finding = f"attack is right {best.success_rate.value:.1%} of the time, where a coin gets 50%"
    if caught := best.true_positive_rates[0.01]:
        finding += (
            f", and picks out {caught.value:.1%} of those rows while wrongly picking 1% of others"
        )
    ruled_out = min(attack.strength.auc.high for attack in attacks[:2]) < membership.RULED_OUT_AUC
    status = _status(leaks=bool(strong), ruled_out=ruled_out)
    broken_claim = " That is more than its stated epsilon allows." * bool(broken)
    return status, {
        "fail": f"Yes: the best {finding}.{broken_claim}",
        "pass": f"Hardly: the best {finding}.",
        "not tested": _TOO_FEW,
    }[status]


def _judge_inference(gains: Mapping[str, Gain]) -> tuple[Status, str]:
    if not gains:
        return "not tested", "This needs a table of at least two columns."
    name, worst = max(gains.items(), key=lambda item: item[1].gain.low)
    leaks = worst.gain.low > inference.MAX_INFERENCE_GAIN
    if not leaks:
        name, worst = max(gains.items(), key=lambda item: item[1].gain.value)
    finding = (
        f"{name} is guessed for {worst.on_members:.1%} of those rows, and for "
        f"{worst.on_others:.1%} of others."
    )
    status = _status(leaks=leaks, ruled_out=worst.gain.high < inference.RULED_OUT_GAIN)
    words = {"fail": f"Yes: {finding}", "pass": f"Hardly: at worst, {finding}"}
    return status, words.get(status, _TOO_FEW)


def _judge_singling_out(found: Gain) -> tuple[Status, str]:
    finding = (
        f"descriptions taken from it fit {found.on_members:.1%} of those rows uniquely, and "
        f"{found.on_others:.1%} of others."
    )
    status = _status(
        leaks=found.gain.low > inference.MAX_SINGLING_OUT_GAIN,
        ruled_out=found.gain.high < inference.RULED_OUT_GAIN,
    )
    return status, {"fail": f"Yes: {finding}", "pass": f"Hardly: {finding}"}.get(status, _TOO_FEW)


def _section(found: Measurements, limits: AttackLimits | None) -> Section:
    paragraphs = [
        "Each attack is tried on the rows that the release was made from and on rows that it was "
        "not. What works on both is knowledge of the traffic in general, which a release is meant "
        "to give. Only the difference is a leak. Ranges are "
        f"{1 - ERROR_RATE:.0%} confidence intervals.",
        "An attack that fails here does not prove that no attack works. Only the guarantee does.",
        "A near copy is much closer to one real row than to any other, with differences taken as "
        "shares of each number (relative) or of its column's range (absolute). An attack's AUC is "
        "how often it ranks a row that was used above one that was not: 0.5 is guessing, and 1 is "
        "always right. Epsilon (ε) caps every attack, known or not, but a large one loosely.",
    ]
    copy_rows = [
        [_copy_title(test, source), *_copy_cells(test)]
        for source, tests in (
            ("the holdout", found.copies.by_holdout),
            ("repeats within a table", found.copies.by_real_rows),
        )
        for test in tests
    ]
    exhibits: list[Exhibit] = [
        Table("Copies, as shares of the release", ["", "Found", "By chance", "Excess"], copy_rows)
    ]
    if found.attacks is None:
        return Section("Does it leak?", [*paragraphs, str(found.control.objection)], exhibits)
    exhibits += [_strengths(found.attacks, limits), _curves(found.attacks, limits)]
    return Section("Does it leak?", paragraphs, exhibits, [_gains(found.attacks)])


def _copy_title(test: copies.Copies, source: str) -> str:
    base = ", as a share of the real rows" * test.of_real_rows
    return f"{test.kind.capitalize()}{base}; chance from {source}"


def _copy_cells(test: copies.Copies) -> list[str]:
    return [f"{test.found:.2%}", f"{test.by_chance:.2%}", f"{test.excess:.2%}"]


def _allowed_rates(limits: AttackLimits) -> dict[float, float]:
    return {rate: limits.true_positive_rate(rate) for rate in membership.MAX_TRUE_POSITIVE_RATES}


def _strengths(attacks: Attacks, limits: AttackLimits | None) -> Table:
    def cells(strength: Strength) -> list[str]:
        rates = strength.true_positive_rates.values()
        return [f"{strength.auc:.3f}", f"{strength.success_rate:.1%}", *map(_rate, rates)]

    rates = list(membership.MAX_TRUE_POSITIVE_RATES)
    rows = [[attack.name.capitalize(), *cells(attack.strength)] for attack in attacks.membership]
    rows += [[f"Control: {attack.name}", *cells(attack.control)] for attack in attacks.membership]
    rows.append(["Guessing", "0.500", "50%", *(f"{rate:.1%}" for rate in rates)])
    if limits:
        allowed = (f"{rate:.1%}" for rate in _allowed_rates(limits).values())
        name = f"The most that ε = {limits.epsilon:.3g} allows"
        rows.append([name, f"{limits.auc:.3f}", f"{limits.success_rate:.1%}", *allowed])
    return Table(
        "Telling which rows it was made from. A control is the same attack on the holdout alone",
        [
            "Attack",
            "AUC",
            "Success rate",
            *(f"Found, at {rate:.1%} false alarms" for rate in rates),
        ],
        rows,
    )


def _rate(rate: Estimate | None) -> str:
    return "too few rows" if rate is None else f"{rate:.2%}"


def _curves(attacks: Attacks, limits: AttackLimits | None) -> Lines:
    series = {attack.name: attack.roc for attack in attacks.membership}
    rates = attacks.membership[0].roc[0]
    series["guessing"] = (rates, rates)
    if limits:
        series["the most that ε allows"] = (rates, [limits.true_positive_rate(r) for r in rates])
    return Lines(
        "An attack leaks as far as its curve lies above guessing",
        "Other rows wrongly picked",
        "Rows it was made from, picked",
        series,
        logarithmic=True,
    )


def _gains(attacks: Attacks) -> Table:
    worst = sorted(attacks.attributes.items(), key=lambda item: -item[1].gain.value)
    gains = {f"Guessing {name}": gain for name, gain in worst[:_LISTED_COLUMNS]}
    return Table(
        "Singling out, and the columns that are guessed best from half of the others",
        ["Attack", "On rows it was made from", "On others", "Gain"],
        [
            [name, f"{g.on_members:.1%}", f"{g.on_others:.1%}", f"{g.gain:.1%}"]
            for name, g in {"Singling out": attacks.singling_out, **gains}.items()
        ],
    )
