"""Every check of a released capture."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sharekit.errors import InputError
from sharekit.evaluate.captures import chance, compare, findings
from sharekit.evaluate.captures.annotations import annotations
from sharekit.evaluate.captures.hosts import Bundle
from sharekit.evaluate.captures.pairing import Pairing
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.evaluate.captures.residue import MOST_TEXTS, ResidueSearch
from sharekit.evaluate.captures.second_opinion import Opinion, second_opinion
from sharekit.evaluate.captures.survivors import Survivors, survivors
from sharekit.evaluate.captures.wording import counted, listed, spelled
from sharekit.evaluate.report import Check, Evaluation
from sharekit.ingest.capture import envelope, headers, reader
from sharekit.ingest.hosts.addresses import Addresses, Index, from_bytes
from sharekit.progress import Progress

_METHOD = (
    "Every released packet was laid beside its original. Address fields were compared with what "
    "they replaced, and all bytes outside the usual header fields were searched for the original's "
    "addresses and text. scapy, a separate program, read a sample with every kind of packet."
)
_PLACES = [f"{layout.protocol} headers" for layout in headers.LAYOUTS]
_FIELDS = {
    "Ports": compare.PORTS,
    "TCP flags": compare.TCP_FLAGS,
    "TCP sequence numbers": compare.SEQUENCE,
    "TTLs": compare.HOPS,
}
# Unrelated bytes agree once in 256.
_COPIED_SHARE = 1 / 16


def vet(
    originals: Sequence[Path],
    release: Path,
    bundle: Bundle | None,
    inputs: Mapping[str, str],
    progress: Progress,
) -> Evaluation:
    """`release` is a capture: of a bundle, its seed trace."""
    pairing = Pairing(originals, release, progress)
    pairing.run()
    _check_order(originals[0], release, pairing)
    found = survivors(pairing.replacements, _PLACES)
    search = ResidueSearch({width: family.real for width, family in pairing.replacements.items()})
    if pairing.tally[compare.RESIDUES, 0]:
        for step in pairing.residues():
            search.search(step.residue, step.residue_source)
    for width, family in found.items():
        family.add(search.addresses(width), "payloads or options")
    progress("Reading a sample with scapy", 0, None)
    checks = [
        _check_text(search),
        _check_contents(search, pairing),
        _check_annotations(originals, release),
        _check_sample(pairing, found),
    ]
    kept = {
        "Packet sizes": (pairing.packets, pairing.same_size),
        "Times": (pairing.packets, pairing.same_time),
        "Gaps between packets": (pairing.packets, pairing.same_gaps),
        **{name: tuple(pairing.tally[row].tolist()) for name, row in _FIELDS.items()},
    }
    return findings.assemble(
        pairing.replacements,
        found,
        bundle,
        inputs=inputs,
        method=_METHOD,
        checks=checks,
        kept=kept,
        figures={"packets": pairing.packets, "content_bytes_copied": search.copied},
        texts=list(search.texts),
        echoes=list(_echoes(pairing)),
    )


def _echoes(pairing: Pairing) -> Iterator[str]:
    segments = int(pairing.tally[compare.SEQUENCE, 0])
    # Each packet's two numbers have four values that would count.
    for row, by_chance, what in (
        (compare.ECHOES, 4 / 2**32, "a TCP sequence number spells a real address, as in Mirai's"),
        (compare.SCAN_IDS, 1 / 2**16, "the IP id gives half of a real address, as in masscan's"),
    ):
        if chance.too_many(count := int(pairing.tally[row, 0]), segments * by_chance):
            yield f"In {counted(count, 'packet')} {what} scans."


def _check_order(original: Path, release: Path, pairing: Pairing) -> None:
    """Swapped, a raw capture would pass, as it holds nothing of its own release."""
    if not pairing.packets:
        raise InputError(f"{original} holds no packets, so there is nothing to check in {release}")
    ours = [envelope.is_own(reader.unpacked_head(path)) for path in (original, release)]
    if ours == [True, False]:
        raise pairing.unrelated("sharekit wrote the first and not the second, so they look swapped")
    if pairing.released_bytes > pairing.real_bytes and pairing.same_size == pairing.packets:
        raise pairing.unrelated("it holds more of each packet, so the two look swapped")


def _check_text(search: ResidueSearch) -> Check:
    question = "Is readable text left, such as host names, web addresses or passwords?"
    if not search.texts:
        return Check("text", question, "pass", "No text of the original's packets was found.")
    if search.text_may_be_chance:
        finding = "Its payloads hold no more text than random bytes would; they may be encrypted."
        return Check("text", question, "not tested", finding)
    count = (
        f"{'at least ' * (len(search.texts) == MOST_TEXTS)}{counted(len(search.texts), 'piece')}"
    )
    finding = (
        f"The release repeats {count} of the original's text, which may name people and sites."
    )
    return Check("text", question, "fail", finding)


def _check_contents(search: ResidueSearch, pairing: Pairing) -> Check:
    question = "Is anything left of what the packets carried?"
    packets = counted(int(pairing.tally[compare.RESIDUES, 0]), "packet")
    if search.copied > _COPIED_SHARE * search.size:
        finding = (
            f"In {packets}, {counted(search.copied, 'byte')} of payloads, options or padding are "
            "copied from the original. They can hold names and addresses in forms that no search "
            "finds. sharekit anonymize cuts them unless it is given --keep-payload."
        )
        return Check("contents", question, "fail", finding)
    if search.size:
        finding = (
            f"In {packets}, {counted(search.size, 'byte')} lie outside the headers and differ from "
            "the original's. What they tell could not be judged, so it is safer to cut them."
        )
        return Check("contents", question, "not tested", finding)
    if pairing.ends_mid_packet:
        finding = "The release ends in the middle of a packet, which was not read; make it again."
        return Check("contents", question, "not tested", finding)
    finding = f"Checked {counted(pairing.packets, 'packet')}, and found only headers."
    return Check("contents", question, "pass", finding)


def _check_annotations(originals: Sequence[Path], release: Path) -> Check:
    question = "Does the file keep comments, host names or keys beside its packets?"
    copied, others = annotations(originals, release)
    if copied:
        finding = f"It keeps {listed(copied)}. Saving it as pcap rather than pcapng drops them."
        return Check("annotations", question, "fail", finding)
    if others:
        finding = f"It has {listed(others)} that the original lacks; read them in Wireshark."
        return Check("annotations", question, "not tested", finding)
    return Check("annotations", question, "pass", "It holds nothing but packets.")


def _check_sample(pairing: Pairing, found: Mapping[int, Survivors]) -> Check:
    question = "Does a second program, scapy, find real addresses or names?"
    try:
        opinion = second_opinion(pairing.sample.pairs)
    except (ImportError, OSError) as error:
        return Check(
            "scapy", question, "not tested", f"scapy did not load ({error}); reinstall it."
        )
    if not opinion.packets:
        return Check("scapy", question, "not tested", "scapy could read none of the packets.")
    addresses = [
        spelled(address)
        for width, family in found.items()
        for address in _unexplained(opinion, pairing.replacements[width], family)
    ]
    sample = f"In a sample of {counted(opinion.packets, 'packet')}"
    if not addresses and not opinion.surviving_names:
        finding = (
            f"{sample} it finds {counted(len(opinion.real_addresses), 'address')} and "
            f"{counted(len(opinion.real_names), 'host name')}, and none of them in the release."
        )
        return Check("scapy", question, "pass", finding)
    leaks = []
    if addresses:
        leaks.append(f"{counted(len(addresses), 'real address')} (such as {addresses[0]})")
    if opinion.surviving_names:
        leaks.append(counted(len(opinion.surviving_names), "real host name"))
    return Check("scapy", question, "fail", f"{sample} it finds {listed(leaks)} in the release.")


def _unexplained(opinion: Opinion, family: Replacements, found: Survivors) -> Addresses:
    """A pseudonym may equal the real address of its own host, or of the other end, by chance."""
    chosen = sorted(a for a in opinion.surviving_addresses if len(a) == family.width)
    addresses = from_bytes(b"".join(chosen), family.width)
    if not chosen:
        return addresses
    is_pseudonym = Index(family.pairs.released).find(addresses)[1]
    return addresses[Index(found.leaked).find(addresses)[1] | ~is_pseudonym]
