"""What must hold for any input. The property tests and the fuzzer both call these."""

import io

import numpy as np

from sharekit import InputError
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.ingest.capture import records
from sharekit.ingest.capture.reader import Capture
from tests.captures import planted
from tests.captures.files import KEY, pcap

DISGUISE = Disguise(KEY)
LINK_TYPES = (1, 101, 0, 113, 276, 127, 105)


def opened(content):
    return Capture(io.BufferedReader(io.BytesIO(content)), "input")


def scramble(addresses):
    """Stands in for the keyed map, which is slow to trace. It changes every byte."""
    return addresses ^ np.uint8(0x16)


def rewritten(content, policy, pseudonyms=scramble):
    out = io.BytesIO()
    rewriter = Rewriter(opened(content), policy, disguise=DISGUISE if policy.strict else None)
    summary = rewriter.rewrite([Release(out.write, pseudonyms, groups_follow_hosts=True)])
    return out.getvalue(), summary


def policy_of(flags):
    return Policy(*(bool(flags >> bit & 1) for bit in range(3)))


def sizes(content):
    columns = [records.CAPTURED, records.WIRE]
    return [
        row for batch in opened(content).batches() for row in batch.packets[:, columns].tolist()
    ]


def address_counts(content):
    found = Rewriter(opened(content), Policy()).survey()
    return len(found[4]), len(found[16])


def check_any_file(content, flags):
    """It is refused clearly, or it keeps its packets and reads back with the same addresses."""
    policy = policy_of(flags)
    try:
        released, _ = rewritten(content, policy)
    except InputError:
        return
    for (captured, wire), (kept, new_wire) in zip(sizes(content), sizes(released), strict=True):
        assert kept <= captured
        assert new_wire == wire
    if not policy.keep_payload:
        # Views are made by dissecting the seed, so a release must show the same address fields.
        assert address_counts(released) == address_counts(content)


def check_any_frame(frame, flags):
    check_any_file(pcap([frame], LINK_TYPES[(flags >> 3) % len(LINK_TYPES)]), flags)


def check_planted(choices, snap, flags):
    """However the headers nest and wherever the capture stops, no planted value is released."""
    link, frame = planted.Builder(choices).frame()
    released, _ = rewritten(pcap([frame], link, snap=snap), policy_of(flags & 6))
    assert not planted.leaks(released)
