"""The owner's record of pseudonyms that look like special addresses, and of what each one was.

Standard Crypto-PAn sends some hosts into the multicast and loopback ranges, where neither the key
nor the traffic tells them from what belongs there. The record holds no real address of a host.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from sharekit.anonymize import documents
from sharekit.anonymize.keys import derive
from sharekit.errors import InputError, OutputError
from sharekit.files import atomic_write, state_folder
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Addresses, distinct, from_bytes
from sharekit.ingest.hosts.numbering import AddressTable

# For each family, the pseudonyms of hosts and those of special addresses.
Lookalikes = Mapping[int, tuple[Addresses, Addresses]]

_KIND = "record of pseudonyms"
_FIELDS = {IPV4: ("ipv4_hosts", "ipv4_special"), IPV6: ("ipv6_hosts", "ipv6_special")}
_MAX_BYTES = 1 << 31


class Record:
    """The look-alikes of one run, or of one of its jobs."""

    def __init__(self) -> None:
        self._kinds = {width: (AddressTable(width), AddressTable(width)) for width in _FIELDS}
        self._either = {width: AddressTable(width) for width in _FIELDS}
        self._saved = dict.fromkeys(_FIELDS, (0, 0))
        self.is_on_disk = True

    @property
    def found(self) -> Lookalikes:
        return {w: (hosts.addresses, rest.addresses) for w, (hosts, rest) in self._kinds.items()}

    def add(self, found: Lookalikes) -> None:
        """Refuses a pseudonym of both kinds. No other two addresses can share one."""
        for width, kinds in found.items():
            for table, pseudonyms in zip(self._kinds[width], kinds, strict=True):
                table.add(pseudonyms)
                self._either[width].add(pseudonyms)
            if len(self._either[width]) != sum(map(len, self._kinds[width])):
                raise InputError(
                    "under this key a host's pseudonym would collide with a multicast, loopback or "
                    "broadcast address in the input, and the two would merge; "
                    "make another key with `sharekit keygen`"
                )

    def save(self, key: bytes) -> None:
        """Keep what is new since the last time, if the state folder can be written."""
        new = {
            width: (hosts[self._saved[width][0] :], special[self._saved[width][1] :])
            for width, (hosts, special) in self.found.items()
        }
        self.is_on_disk = _save(key, new)
        if self.is_on_disk:
            self._saved = {w: (len(hosts), len(rest)) for w, (hosts, rest) in self.found.items()}


def _save(key: bytes, found: Lookalikes) -> bool:
    """Each call adds a file, so runs at once lose nothing."""
    content = {
        name: documents.pack(distinct(pseudonyms)[0].tobytes())
        for width, names in _FIELDS.items()
        for name, pseudonyms in zip(names, found[width], strict=True)
    }
    if not any(content.values()):
        return True
    text, folder = documents.encode(_KIND, content), _folder(key)
    try:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / f"{hashlib.sha256(text).hexdigest()[:32]}.json"
        with atomic_write(path, owner_only=True) as file:
            file.write(text)
    except (OSError, OutputError):
        return False
    return True


def load(key: bytes) -> Lookalikes:
    """What all the runs under this key have recorded here."""
    data: dict[str, list[bytes]] = {name: [] for names in _FIELDS.values() for name in names}
    for path in _folder(key).glob("*.json"):
        document = documents.Document(path, _KIND, max_bytes=_MAX_BYTES, fix="delete it")
        for width, names in _FIELDS.items():
            for name in names:
                data[name].append(document.data(name, width))

    def joined(name: str, width: int) -> Addresses:
        return distinct(from_bytes(b"".join(data[name]), width))[0]

    return {w: (joined(hosts, w), joined(special, w)) for w, (hosts, special) in _FIELDS.items()}


def _folder(key: bytes) -> Path:
    return state_folder() / "pseudonyms" / derive(key, "name of the record").hex()[:32]
