"""The service names of the KDD data, from ports and ICMP types.

The data never came with its own mapping. Ports are those of IANA's registry and Unix's services
file; `harvest` and `pm_dump` have none there, and are never given.
"""

import numpy as np

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows.features import Flows

_TCP_PORTS = {
    "echo": [7], "discard": [9], "systat": [11], "daytime": [13], "netstat": [15],
    "ftp_data": [20], "ftp": [21], "ssh": [22], "telnet": [23], "smtp": [25], "time": [37],
    "name": [42], "whois": [43], "domain": [53], "mtp": [57], "sql_net": [66, 150], "gopher": [70],
    "remote_job": [71, 72, 73, 74], "rje": [5, 77], "finger": [79], "http": [80], "ctf": [84],
    "link": [87, 245], "supdup": [95], "hostnames": [101], "iso_tsap": [102], "csnet_ns": [105],
    "pop_2": [109], "pop_3": [110], "sunrpc": [111], "auth": [113], "uucp_path": [117],
    "nntp": [119], "netbios_ns": [137], "netbios_dgm": [138], "netbios_ssn": [139],
    "imap4": [143], "vmnet": [175], "bgp": [179], "IRC": [194, *range(6665, 6670)],
    "Z39_50": [210], "ldap": [389], "nnsp": [433], "http_443": [443], "exec": [512],
    "login": [513], "shell": [514], "printer": [515], "efs": [520], "courier": [530],
    "uucp": [540], "klogin": [543], "kshell": [544], "http_2784": [2784], "aol": [5190],
    "X11": [*range(6000, 6064)], "http_8001": [8001],
}  # fmt: skip
_UDP_PORTS = {"domain_u": [53], "tftp_u": [69], "ntp_u": [123]}
# A type, and a code or None for any.
_ICMP = {
    "eco_i": (8, None), "ecr_i": (0, None), "urh_i": (3, 1), "urp_i": (3, 3),
    "red_i": (5, None), "tim_i": (11, None),
}  # fmt: skip
_ICMPV6 = {
    "eco_i": (128, None), "ecr_i": (129, None), "urh_i": (1, 3), "urp_i": (1, 4),
    "red_i": (137, None), "tim_i": (3, None),
}  # fmt: skip
_FIRST_PRIVATE_PORT = 49_152
_FTP_DATA_PORT = 20

NAMES = ("other", "private", *_TCP_PORTS, *_UDP_PORTS, *_ICMP)


def _by_port(ports: dict[str, list[int]]) -> Integers:
    table = np.zeros(1 << 16, np.int8)
    table[_FIRST_PRIVATE_PORT:] = NAMES.index("private")
    for name, numbers in ports.items():
        table[numbers] = NAMES.index(name)
    return table


_BY_TCP_PORT, _BY_UDP_PORT = _by_port(_TCP_PORTS), _by_port(_UDP_PORTS)


def identify(flows: Flows) -> Integers:
    """Indices into NAMES."""
    source, destination = flows.ports
    # In active FTP, the server opens the data connection.
    tcp = _BY_TCP_PORT[np.where(source == _FTP_DATA_PORT, source, destination)]
    services = np.where(flows.protocol == tuples.TCP, tcp, _BY_UDP_PORT[destination])
    for protocol, messages in ((tuples.ICMP, _ICMP), (tuples.ICMPV6, _ICMPV6)):
        rows = np.flatnonzero((flows.protocol == protocol) & (flows.headless == 0))
        types, codes = flows.icmp_type[rows], flows.icmp_code[rows]
        for name, (message, code) in messages.items():
            services[rows[(types == message) & (code is None or codes == code)]] = NAMES.index(name)
    return np.asarray(services, np.int64)
