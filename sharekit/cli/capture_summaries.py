"""What the capture commands tell their user when they finish."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from sharekit.anonymize.pseudonyms import Ambiguity
    from sharekit.anonymize.summaries import CaptureSummary, TableSummary
    from sharekit.workflows.anonymize import AnonymizedFile, AnonymizeResult
    from sharekit.workflows.multiview import MultiviewResult
    from sharekit.workflows.reveal import RevealResult
    from sharekit.workflows.views import ViewsResult

_MOST_EXAMPLES = 10
_MOST_FILES_ONE_BY_ONE = 10
_LABEL_WIDTH = 19


def of_keygen(path: Path) -> str:
    return f"Wrote {path}. Keep it private: whoever has it can reverse every release made with it."


def of_anonymize(result: AnonymizeResult) -> str:
    groups = [[file] for file in result.files]
    if len(groups) > _MOST_FILES_ONE_BY_ONE:
        kinds = dict.fromkeys(type(file.summary) for file in result.files)
        groups = [[file for file in result.files if type(file.summary) is kind] for kind in kinds]
    lines = [line for files in groups for line in _of_files(files, result)]
    if result.reverse:
        caveat = (
            "This is for the data's owner only. Its addresses are the true ones if the release was "
            "made with this key;\na wrong key cannot be detected, and gives wrong addresses."
        )
        return "\n".join([*lines, caveat])
    if not all(hasattr(file.summary, "rows") for file in result.files):
        lines.append(_item("In the clear", f"{_clear(result.strict)}; VLAN and tunnel ids"))
    if result.strict:
        lines.append(_shift(result.time_shift_us))
    if not result.recorded:
        lost = (
            "the state folder cannot be written, so --reverse will not restore pseudonyms that "
            "look like multicast or loopback; set SHAREKIT_HOME to a writable folder."
        )
        lines.append(_item("WARNING", lost))
    if result.keep_payload:
        exposed = (
            "payloads were kept unchanged. Real addresses and host names (DNS, DHCP, HTTP, TLS), "
            "passwords and content are in the release, and can undo its pseudonyms."
        )
        lines.append(_item("WARNING", exposed))
    limit = (
        "pseudonymized, not anonymous. Whoever recognizes a host by its traffic learns the leading "
        "bits of every address near it; `sharekit multiview` confines that to one subnet."
    )
    has_tables = any(hasattr(file.summary, "rows") for file in result.files)
    vet = f"vet it with `sharekit evaluate ORIGINAL RELEASE{' --anonymized' * has_tables}`."
    return "\n".join([*lines, _item("Limit", limit), _item("Next", vet)])


def _of_files(files: Sequence[AnonymizedFile], result: AnonymizeResult) -> Iterator[str]:
    """Captures or tables, as one."""
    from sharekit.anonymize.summaries import summed

    alike: list[Any] = [file.summary for file in files]
    summary, first = summed(alike), files[0].output
    ambiguities = [own for file in files for own in file.ambiguities]
    place = f"{len(files):,} files in {first.parent}" if len(files) > 1 else _place(first)
    yield f"Wrote {_size(summary)} to {place}"
    mapped = (
        f"{summary.ipv4_addresses:,} IPv4, {summary.ipv6_addresses:,} IPv6 and "
        f"{summary.mac_addresses:,} MAC addresses"
    )
    if result.reverse:  # Some that look unchanged in a release are hosts, so none is set apart.
        total = summary.ipv4_addresses + summary.ipv6_addresses + summary.mac_addresses
        mapped = f"{total + summary.fixed_addresses - len(ambiguities):,} addresses"
    mapped += ", counted anew in each file" * (len(files) > 1)
    yield _item("Mapped back" if result.reverse else "Mapped", mapped)
    yield from _treatment(summary, result.keep_payload, result.reverse)
    cut = [str(file.source) for file in files if getattr(file.summary, "ends_mid_packet", False)]
    if cut and len(files) > 1:
        yield _item("Truncated", _examples(cut))
    yield from _ambiguities([*dict.fromkeys(ambiguities)])


def of_multiview(result: MultiviewResult) -> str:
    summary = result.summary
    groups = (
        f"{summary.ipv4_addresses:,} IPv4 addresses ({_count(result.ipv4_groups, 'group')} of "
        f"/{result.prefix}) and {summary.ipv6_addresses:,} IPv6 "
        f"({_count(result.ipv6_groups, 'group')} of /{result.prefix6})"
    )
    protected = (
        "each group's true prefix, and how groups relate. MACs and VLAN and tunnel ids are "
        "constant. This comes from moving the groups, not from the number of views."
    )
    exposed = (
        "each host's behaviour, the groups' sizes and the shape of the addresses inside a group. "
        "Recognizing one host exposes its group's prefix; a longer --prefix exposes fewer hosts."
    )
    limit = (
        "pseudonymized, not differentially private. IPv4 pseudonyms can be strangers' real "
        "addresses, so nobody should probe, block or look them up."
    )
    joined = f" from {result.files:,} files" if result.files > 1 else ""
    lines = [
        f"Wrote {_size(summary)}{joined} for {_count(result.views, 'view')} to "
        f"{result.bundle}; send that folder to the analyst.",
        f"Keep {result.secret} to yourself; `sharekit reveal` needs it.",
        _item("Mapped", groups),
        *_treatment(summary, keep_payload=False),
        *([] if hasattr(summary, "rows") else [_item("In the clear", _clear(result.strict))]),
        _item("Protected", protected),
        _item("Not protected", exposed),
        *_indistinguishability(result),
        _item("Limit", limit),
        _item("Next", "the analyst runs `sharekit views BUNDLE --run 'COMMAND {}'`."),
    ]
    if result.link_types > 1:
        mixed = (
            f"the captures have {result.link_types} link types. Wireshark and tshark read such "
            "views. For tools built on libpcap, such as tcpdump, make a bundle for each link type."
        )
        lines.append(_item("Note", mixed))
    return "\n".join(lines)


def _indistinguishability(result: MultiviewResult) -> Iterator[str]:
    if result.scheme == 1:
        figure = (
            "view indistinguishability 0, which is perfect: the views differ only in random "
            "labels, so all are equally true, and one view protects as well as many."
        )
        yield _item("Scheme I", figure)
    else:
        figure = (
            f"view indistinguishability {result.view_indistinguishability:.3g} (0 is perfect) "
            "against someone who knows one host in a tenth of the groups, and at least two. This "
            "counts addresses only, and ignores behaviour."
        )
        yield _item("Scheme II", figure)
        warning = "traffic usually reveals Scheme II's real view, leaving Scheme I's protection."
        yield _item("WARNING", warning)
    if result.scheme == 1 and max(result.ipv4_groups, result.ipv6_groups) <= 1:
        yield _item("Note", "with no two groups to trade places, all views are identical.")


def of_views(result: ViewsResult) -> str:
    written = _count(len(result.files), "report" if result.ran_command else "view")
    if result.ran_command:
        advice = f"Send the owner the whole folder, with all {result.views} reports."
    else:
        advice = (
            "Analyse every view alike, save the results there as report-01.txt and so on, and send "
            "the owner all of them with the receipt."
        )
    return f"Wrote {written} and a receipt to {result.folder}.\n{advice}"


def of_reveal(result: RevealResult) -> str:
    lines = [
        f"Checked {_count(result.reports, 'result')}, and wrote the real view's to "
        f"{_place(result.output)}. It is for the data's owner only.",
        _item("Restored", f"{result.restored:,} addresses and blocks"),
    ]
    if not result.restored:
        warning = (
            "no address was restored. If the report holds any, they are still pseudonyms, in a "
            "form that is not recognized; ask the analyst for dotted addresses in plain text."
        )
        lines.append(_item("WARNING", warning))
    if result.unmapped:
        treatment = "left as they are" if result.is_capture else "marked [unmapped]"
        why = "not in the trace, or blocks wider than a group"
        examples = _examples(result.unmapped_examples)
        lines.append(
            _item("Not mapped back", f"{result.unmapped:,} {treatment} ({why}): {examples}")
        )
    if result.foreign:
        why = "flagged here only: no view held them, so they came from the analysis"
        examples = _examples(result.foreign_examples)
        lines.append(_item("Not mapped back", f"{result.foreign:,} {why}: {examples}"))
    if not result.hashes_checked:
        note = "these reports were not made by `views --run`, so the receipt has no hashes of them."
        lines.append(_item("Note", note))
    if result.time_shift_us:
        lines.append(_shift(result.time_shift_us))
    return "\n".join(lines)


def _size(summary: CaptureSummary | TableSummary) -> str:
    return (
        _count(summary.rows, "row")
        if hasattr(summary, "rows")
        else _count(summary.packets, "packet")
    )


def _treatment(
    summary: CaptureSummary | TableSummary, keep_payload: bool, reverse: bool = False
) -> Iterator[str]:
    if summary.fixed_addresses and not reverse:
        kinds = "unspecified, loopback, broadcast or well-known multicast"
        yield _item("Unchanged", f"{summary.fixed_addresses:,} more ({kinds})")
    if hasattr(summary, "rows"):
        yield from _columns(cast("TableSummary", summary), reverse)
    else:
        yield from _headers(summary, keep_payload)


def _columns(summary: TableSummary, reverse: bool) -> Iterator[str]:
    lists = {
        "In columns": (summary.mapped, ""),
        "Whole numbers": (summary.integers, "read as IPv4 addresses in "),
        "Names": (summary.aliased, f"{'restored' if reverse else 'encrypted'} in "),
        "Ids replaced": (summary.tokens, ""),
        "Blanked": (summary.blanked, ""),
    }
    yield from (
        _item(label, how + ", ".join(names)) for label, (names, how) in lists.items() if names
    )
    if summary.blanked_cells:
        cells = ", ".join(f"{count:,} in {name}" for name, count in summary.blanked_cells.items())
        yield _item("Cells blanked", f"{cells}, which do not fit their column (see --keep)")
    if not reverse:
        what = "with their numbers, times, ports and well-known words; and the header"
        yield _item("In the clear", f"{_count(len(summary.kept), 'column')}, {what}")
    if summary.kept_text and not reverse:
        yield _item("Check", f"the text of {', '.join(summary.kept_text)} is released as well.")
    if summary.damaged_rows:
        rows = _count(summary.damaged_rows, "row")
        yield _item("WARNING", f"left out {rows} whose fields or quotes do not fit the columns.")
    yield from (_item("Note", note) for note in summary.notes)


def _headers(summary: CaptureSummary, keep_payload: bool) -> Iterator[str]:
    if summary.protocols:
        yield _item("Headers", ", ".join(summary.protocols))
    what = "padding and trailers" if keep_payload else "payload, padding and trailers"
    yield _item("Cut", f"{summary.bytes_cut:,} bytes of {what}; options and checksums were redone")
    links = ", ".join(summary.unknown_link_types)
    causes = {
        "at an unknown protocol": summary.unknown_protocol,
        "at a malformed header": summary.malformed,
        "in a partly captured or quoted header": summary.cut_short,
        "at the limit of nesting": summary.too_deep,
        f"at once, having link type {links}": summary.unknown_link,
    }
    if counts := [f"{count:,} {cause}" for cause, count in causes.items() if count]:
        yield _item("Headers ended", "; ".join(counts))
    if summary.ends_mid_packet:
        yield _item("WARNING", "an input is truncated mid-packet; its whole packets were released.")


def _ambiguities(ambiguities: Sequence[Ambiguity]) -> Iterator[str]:
    if ambiguities:
        why = (
            "left unchanged, as each may be a host's pseudonym or a special address. The folder "
            "`pseudonyms` in sharekit's state folder settles that, where the release was made."
        )
        yield _item("Ambiguous", f"{len(ambiguities):,} {why}")
    yield from (f"{'':{_LABEL_WIDTH}}{a.pseudonym} ({a.host} or {a.special})" for a in ambiguities)


def _clear(strict: bool) -> str:
    common = "lengths, flags, windows, TOS, MSS, window scale and urgent pointers in use"
    if strict:
        return (
            "gaps between packets, times before 1980, differences between sequence numbers, ports "
            f"below 1024, and ports below 32768 unless the peer's is below 1024; {common}"
        )
    return f"times, ports, TTLs, IP ids and sequence numbers (see --strict); {common}"


def _shift(shift_us: int) -> str:
    seconds, fraction = divmod(shift_us, 10**6)
    shift = f"times are {seconds}.{fraction:06} s later than the true ones, unless before 1980."
    return _item("Owner only", shift)


def _examples(texts: Sequence[str]) -> str:
    return ", ".join(texts[:_MOST_EXAMPLES]) + (", ..." if len(texts) > _MOST_EXAMPLES else "")


def _place(path: Path) -> str:
    return "standard output" if str(path) == "-" else str(path)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _item(label: str, text: str) -> str:
    first, rest = f"  {label}:".ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
    return textwrap.fill(
        text, 100, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
