"""How reports write addresses, blocks and reverse names."""

import re
import socket
import string
from collections.abc import Iterator
from typing import NamedTuple

from sharekit.ingest.hosts.addresses import IPV4, IPV6

_HEX = "0-9a-fA-F"
_SLASH = r"(?:\\?/|%2[fF])"  # JSON and URLs may escape it.
_LENGTH = rf"{_SLASH}\d{{1,3}}(?!\.?\d)"
# A netmask, or after a slash its inverse. No pseudonym starts with 255 or 0.
_MASK = (
    rf"(?:(?:{_SLASH}| (?:netmask |mask )?)255(?:\.\d{{1,3}}){{3}}"
    rf"|{_SLASH}0(?:\.\d{{1,3}}){{2}}\.[1-9]\d{{0,2}})(?!\.?\d)"
)
_ESCAPE = re.compile(rf"\\x[{_HEX}]{{2}}|\\u[{_HEX}]{{4}}|\\[0-3][0-7]{{2}}|%[{_HEX}]{{2}}")
# Each starts with a plain character class, which lets the search skip ahead quickly.
TOKENS = {
    # A whole run of dotted numbers, with any escape whose digits touch it. A number too long for
    # an octet is left off the end, so that one host with many ports is one token.
    IPV4: re.compile(
        rf"([\d\\%](?:(?<=\d)(?<!\d\d)\d*+|(?<=%)[{_HEX}]{{2}}\d++"
        rf"|(?<=\\)(?:x[{_HEX}]{{2}}|u[{_HEX}]{{4}}|[0-3][0-7]{{2}})\d++)(?:\.\d++){{3}}"
        rf"(?:(?=\.\d{{4,}}+(?!\.\d))|(?:\.\d++)*+)(?:{_LENGTH}|{_MASK})?)",
        re.ASCII,
    ),
    # Pseudonyms start with fd, fe or ff. Global addresses are matched only to be listed.
    IPV6: re.compile(
        rf"([fF23](?=...:)(?:(?<=[fF])[d-fD-F]|(?<=[23])(?<![\w:].)[{_HEX}])[{_HEX}]{{2}}"
        rf":[{_HEX}:]{{1,200}}(?:{_LENGTH})?)",
        re.ASCII,
    ),
}
TOKEN_CHARACTERS = string.ascii_letters + string.digits + ".:/\\%-"

_NOT_IN_ESCAPE = r"(?<![%\\])(?<!%.)(?<!\\[xu])(?<!\\x.)"
_AFTER_ESCAPE = r"(?<=%\w\w)|(?<=\\x\w\w)|(?<=\\u\w{4})|(?<=\\[nrt])"
# A name with fewer labels is a zone, unless it is only the end of something longer.
REVERSE_NAME = re.compile(
    rf"((?:(?<!\d){_NOT_IN_ESCAPE}|{_AFTER_ESCAPE})"
    r"(?:(?:\d{1,3}\.){4}|(?<!\d\.)(?:\d{1,3}\.){1,3})in-addr\.arpa"
    rf"|(?:(?:[{_HEX}]\.){{32}}|(?:(?<!\w)(?<!\b[{_HEX}]\.)|{_AFTER_ESCAPE})(?:[{_HEX}]\.){{1,31}})"
    r"ip6\.arpa)",
    re.ASCII | re.IGNORECASE,
)

_PORT = re.compile(r":\d{0,5}:?")
_ADDRESS_AND_SUFFIX = re.compile(rf"([{_HEX}.:]+)((?:{_SLASH}|[ a-z]+)([\d.]+))?")
_LONE_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?![\d.])")
_RUN = re.compile(r"\d+(?:\.\d+){3,}")


class Reading(NamedTuple):
    """One way to read the start of a token."""

    address: bytes
    block_bits: int | None
    text: str
    suffix: str  # A block's length or mask as it was written.
    rest: str


class Window(NamedTuple):
    """Four numbers in a run that could be an address. The last takes in the run's suffix."""

    start: int
    stop: int
    address: bytes


def is_run(token: str) -> bool:
    """Whether it is open where in this IPv4 token an address starts."""
    return not _LONE_IPV4.match(token)


def windows(token: str) -> tuple[list[Window], Window | None]:
    """Every place for an address in a run, and the place that its form alone suggests."""
    escape = _ESCAPE.match(token)
    found: dict[int, Window] = {}
    # What looks like an escape may be a stray % or \ before the address's own digits.
    for run in filter(
        None, (_RUN.search(token, escape.end() if escape else 0), _RUN.search(token))
    ):
        numbers, start = run[0].split("."), run.start()
        for first in range(len(numbers) - 3):
            four = numbers[first : first + 4]
            if all(len(number) <= 3 and int(number) < 256 for number in four):
                stop = start + len(".".join(four))
                stop = len(token) if stop == run.end() else stop
                found[start] = Window(start, stop, bytes(map(int, four)))
            start += len(numbers[first]) + 1
    every = [*found.values()]
    if not token.endswith(".".join(numbers)):  # Only an address has a length or a mask.
        return every, next((window for window in every if window.stop == len(token)), None)
    # One more number is a port, as tcpdump writes it, or ends a name like eth0. More make an OID.
    usual = sorted(every, key=lambda window: window.address[0] == 0 and any(window.address))
    return every, usual[0] if usual and len(numbers) <= 5 else None


def readings(token: str, width: int) -> Iterator[Reading]:
    """The longest comes first. tshark joins a port to an IPv6 address with just a colon."""
    text, suffix, size = _ADDRESS_AND_SUFFIX.findall(token)[0]
    bits = _block_bits(size, width)
    if width == IPV4:
        octets = [int(octet) for octet in text.split(".")]
        if max(octets) < 256:
            yield Reading(bytes(octets), bits, text, suffix, "")
        return
    groups = text.split(":")
    for count in range(min(len(groups), 9), 2, -1):
        start = ":".join(groups[:count])
        try:
            address = socket.inet_pton(socket.AF_INET6, start)
        except OSError:
            continue
        if start == text:
            yield Reading(address, bits, text, suffix, "")
        # The start of an unknown group can spell a well-known one, so only a port may follow that.
        elif address[0] != 0xFF or _PORT.fullmatch(text, len(start)):
            yield Reading(address, None, start, "", token[len(start) :])


def _block_bits(size: str, width: int) -> int | None:
    if "." not in size:  # A number too large for a length is a port or a path.
        return int(size) if size and int(size) < 8 * width else None
    mask = "".join(f"{int(octet):08b}" for octet in size.split("."))
    host_part = mask.lstrip(mask[0])
    if mask[0] in host_part or len(mask) != 32:
        return 0  # A mask with gaps selects hosts that no block holds.
    return 32 - len(host_part) if host_part else None


def read_reverse_name(name: str) -> Reading | None:
    """The address or zone that a match of REVERSE_NAME stands for."""
    *labels, zone, _ = name.split(".")
    labels.reverse()
    if zone.lower() == "ip6":
        address, bits = bytes.fromhex("".join(labels).ljust(2 * IPV6, "0")), 4 * len(labels)
    elif max(map(int, labels)) < 256:
        address, bits = bytes(map(int, labels)).ljust(IPV4, b"\0"), 8 * len(labels)
    else:
        return None
    return Reading(address, bits if bits < 8 * len(address) else None, name, "", "")


def respell_reverse_name(name: str, address: bytes) -> str:
    """The name of `address`, with as many labels as `name`."""
    *old, zone, arpa = name.split(".")
    labels = [*map(str, address)] if len(address) == IPV4 else [*address.hex()]
    return ".".join([*reversed(labels[: len(old)]), zone, arpa])
