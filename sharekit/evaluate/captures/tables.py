"""Every check of an anonymized flow table, whose rows are the original's, in order."""

from collections.abc import Callable, Iterator, Mapping

from sharekit.errors import InputError
from sharekit.evaluate.captures import chance, findings
from sharekit.evaluate.captures.cells import AddressSearch, Columns, Comparison, Roles, candidates
from sharekit.evaluate.captures.hosts import Bundle
from sharekit.evaluate.captures.survivors import survivors
from sharekit.evaluate.captures.wording import counted, listed
from sharekit.evaluate.report import Check, Evaluation, check_unread_rows

_METHOD = (
    "Every released row was laid beside its original. Address cells were compared with what they "
    "replaced, and all others were searched for the original's addresses, in text or as numbers."
)
_RELATED_SHARE = 0.9


def vet_table(
    in_step: Callable[[], Iterator[tuple[Columns, Columns]]],
    roles: Roles,
    bundle: Bundle | None,
    inputs: Mapping[str, str],
    unread_rows: Callable[[], int],
) -> Evaluation:
    """`in_step` gives the same rows of the original and the release, a part at a time.

    It is called again for the search, which must know every real address. `unread_rows` then
    tells how many lines of the release it left out.
    """
    seen = Comparison(roles)
    for real, released in in_step():
        seen.add(real, released)
    if not seen.rows:
        raise InputError(f"{inputs['original']} holds no rows, so there is nothing to check")
    others = [n for n in real if n not in {*roles.addresses, *roles.identifiers, *roles.unknown}]
    shared = [seen.same[name] / seen.rows for name in others if name in released]
    if not seen.same or 2 * sum(share >= _RELATED_SHARE for share in shared) < len(shared):
        raise unrelated(inputs, "its other columns hold other values")
    for name, (old, new) in seen.contents.items():
        if new.tells_more_than(old, of_addresses=name in roles.addresses):
            raise unrelated(inputs, f"its column {name} tells more, so the two look swapped")

    found = survivors(seen.replacements, [f"the column {name}" for name in roles.addresses])
    search = AddressSearch({width: family.real for width, family in seen.replacements.items()})
    for _, part in in_step() if seen.has_candidates else ():
        for name, column in part.items():
            search.add(name, candidates(column, name in roles.addresses))
    for name, width, hits in search.findings():
        found[width].add(hits, f"the column {name}")

    added = [name for name in released if name not in real]
    checks = [
        _check_identifiers([n for n in (*roles.identifiers, *roles.addresses) if n in seen.copied]),
        _check_unknown([*(name for name in roles.unknown if name in seen.copied), *added]),
        *check_unread_rows(unread_rows()),
    ]
    kept = seen.rows * len(others), sum(seen.same[name] for name in others)
    by_chance = seen.rows * len(roles.addresses) * 2 / 2**32
    return findings.assemble(
        seen.replacements,
        found,
        bundle,
        inputs=inputs,
        method=_METHOD,
        checks=checks,
        kept={"Numbers, times and common words": kept},
        figures={"rows": seen.rows},
        echoes=[
            f"In {counted(count, 'row')} the column {name} spells a real address."
            for name, count in seen.echoes.items()
            if chance.too_many(count, by_chance)
        ],
    )


def unrelated(inputs: Mapping[str, str], why: str) -> InputError:
    return InputError(
        f"{inputs['release']} is not an anonymized copy of {inputs['original']}: {why}; give the "
        "original first, and then a release with the same rows in the same order"
    )


def _check_identifiers(names: list[str]) -> Check:
    question = "Are payloads, names, ids, AS numbers or masks left?"
    if names:
        finding = f"Real values are left in {listed(names)}, and can give the addresses away."
        return Check("identifiers", question, "fail", finding)
    return Check("identifiers", question, "pass", "No column of these kinds keeps a real value.")


def _check_unknown(names: list[str]) -> Check:
    question = "Is any column of an unknown kind left?"
    if names:
        finding = (
            f"What {counted(len(names), 'column')} may tell could not be judged: {listed(names)}. "
            "Read such columns, or describe them with --schema."
        )
        return Check("unknown_columns", question, "not tested", finding)
    return Check(
        "unknown_columns", question, "pass", "Every column that is left is of a known kind."
    )
