"""Nested packets, built by scapy from a string of choices, with secrets wherever one can hide."""

import struct

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header
from scapy.contrib.mpls import MPLS
from scapy.layers import inet6
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_LSRR, IPOption_RR
from scapy.layers.inet6 import IPv6
from scapy.layers.ipsec import AH
from scapy.layers.l2 import GRE, GRE_PPTP, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1Q, Ether
from scapy.layers.l2tp import L2TP
from scapy.layers.ppp import PPPoE
from scapy.layers.vxlan import VXLAN

from tests.captures.files import packed

IPV4, IPV6, MAC = "198.51.100.213", "2001:db8:5ec:2e7::bad:cafe", "a4:5e:60:c9:d3:17"
MAC_BYTES, TEXT = bytes.fromhex(MAC.replace(":", "")), b"hidden-words"
INVERTED = bytes(byte ^ 0xFF for byte in packed(IPV4))
SECRETS = (
    packed(IPV4),
    packed(IPV6)[:8],
    packed(IPV6)[-4:],
    MAC_BYTES[2:],
    INVERTED,
    b"hidd",
    b"ords",
)
BAIT = TEXT + packed(IPV4) + packed(IPV6) + MAC_BYTES + b"\0\0"  # 40 bytes.
INNER_PORT = 4321


def leaks(data):
    return [secret for secret in SECRETS if secret in data]


class Builder:
    """Each method wraps inner bytes. An `ethertype` or `protocol` names what they are."""

    def __init__(self, choices):
        self._choices = iter(choices)

    def pick(self, *options):
        return options[next(self._choices, 0) % len(options)]

    def frame(self):
        """A link type, and a frame whose innermost header is TCP or UDP to INNER_PORT."""
        options = [("MSS", 1400), (30, TEXT[:4] + packed(IPV4)), ("Timestamp", (0x68696464, 0))]
        ethertype, inner = self.pick(
            lambda: self.ip(6, bytes(TCP(dport=INNER_PORT, chksum=1, options=options) / BAIT)),
            lambda: self.ip(17, bytes(UDP(sport=40000, dport=INNER_PORT, chksum=1) / BAIT)),
        )()
        for _ in range(self.pick(0, 1, 2, 3)):
            ethertype, inner = self.tunnel(ethertype, inner)
        family = struct.pack(self.pick("<I", ">I"), 2 if ethertype == 0x0800 else 30)
        source = self.pick(
            {"lladdrlen": 6, "src": MAC_BYTES + b"hi"}, {"lladdrlen": 4, "src": packed(IPV4)}
        )
        return self.pick(
            lambda: (1, self.ethernet(ethertype, inner) + BAIT[:20]),
            lambda: (101, inner),
            lambda: (0, family + inner),
            lambda: (113, bytes(CookedLinux(lladdrtype=1, proto=ethertype, **source)) + inner),
            lambda: (276, bytes(CookedLinuxV2(lladdrtype=1, proto=ethertype, **source)) + inner),
            lambda: (127, self.wireless(ethertype) + inner),
        )()

    def wireless(self, ethertype):
        radio = RadioTap(
            present="TSFT+Flags+Rate+Channel+dBm_AntSignal",
            mac_timestamp=int.from_bytes(TEXT[:8], "little"),
            notdecoded=BAIT,
        )
        stations = dict.fromkeys(("addr1", "addr2", "addr3", "addr4"), MAC)
        wlan = Dot11(type=2, FCfield=self.pick(1, 2, 3), **stations)
        if self.pick(False, True):
            wlan.subtype = 8
            wlan /= Dot11QoS()
        return bytes(radio) + bytes(wlan) + bytes(LLC() / SNAP(code=ethertype))

    def ethernet(self, ethertype, inner):
        protocol = b"\0\x21" if ethertype == 0x0800 else b"\0\x57"
        wire = bytes(Ether(src=MAC, dst=MAC, type=ethertype))
        ethertype, inner = self.pick(
            lambda: (ethertype, inner),
            lambda: (0x8864, bytes(PPPoE(sessionid=7) / (protocol + inner))),
            lambda: (0x8847, bytes(MPLS(label=99, s=0)) + bytes(MPLS(label=77)) + inner),
            lambda: (0x8847, bytes(MPLS(label=77)) + bytes(4) + wire + inner),
        )()
        for tag in self.pick((), (0x8100,), (0x8100, 0x88A8)):
            ethertype, inner = tag, bytes(Dot1Q(vlan=123, type=ethertype)) + inner
        return bytes(Ether(src=MAC, dst=MAC, type=ethertype)) + inner

    def ip(self, protocol, inner, version=None):
        if self.pick(False, False, False, True):
            protocol, inner = 51, bytes(AH(nh=protocol, payloadlen=4, spi=999, icv=TEXT)) + inner
        if (version or self.pick(4, 6)) == 4:
            options = self.pick([], [IPOption_RR(routers=[IPV4])], [IPOption_LSRR(routers=[IPV4])])
            return 0x0800, bytes(IP(src=IPV4, dst=IPV4, proto=protocol, options=options) / inner)
        home = [inet6.HAO(hoa=IPV6)]
        for _ in range(self.pick(0, 1, 2)):
            number, header = self.pick(
                (60, inet6.IPv6ExtHdrDestOpt(nh=protocol, options=home)),
                (43, inet6.IPv6ExtHdrRouting(nh=protocol, addresses=[IPV6] * 2)),
                (43, inet6.IPv6ExtHdrSegmentRouting(nh=protocol, addresses=[IPV6])),
                (44, inet6.IPv6ExtHdrFragment(nh=protocol)),
            )
            protocol, inner = number, bytes(header) + inner
        return 0x86DD, bytes(IPv6(src=IPV6, dst=IPV6, nh=protocol) / inner)

    def udp(self, port, inner):
        return self.ip(17, bytes(UDP(sport=50000, dport=port, chksum=1) / inner))

    def gre(self, ethertype, inner, numbered=False):
        flags = {"chksum_present": self.pick(0, 1), "key_present": self.pick(0, 1)}
        header = GRE(proto=ethertype, seqnum_present=numbered or self.pick(0, 1), **flags)
        return self.ip(47, bytes(header) + inner)

    def tunnel(self, ethertype, inner):
        ppp = (b"\xff\x03\0\x21" if ethertype == 0x0800 else b"\xff\x03\0\x57") + inner
        geneve = bytes(GENEVE(proto=0x6558, optionlen=4, options=[])) + b"\x01\x02\x03\x03" + TEXT
        extension = b"\0\0\0\x40\x02" + MAC_BYTES + b"\0"

        def wire():
            return self.ethernet(ethertype, inner)

        def gtp(flags, extra):
            header = bytes(GTP_U_Header(gtp_type=255, teid=5, length=len(extra + inner)))
            return self.udp(2152, bytes([flags]) + header[1:8] + extra + inner)

        return self.pick(
            lambda: self.ip(4 if ethertype == 0x0800 else 41, inner),
            lambda: self.gre(ethertype, inner),
            lambda: self.gre(0x6558, wire()),
            lambda: self.gre(0x88BE, bytes(ERSPAN_II(ver=1)) + wire(), numbered=True),
            lambda: self.gre(0x22EB, bytes(ERSPAN_III(ver=2, timestamp=0x68696464)) + wire()),
            lambda: self.ip(47, bytes(GRE_PPTP(payload_len=len(ppp), call_id=9)) + ppp),
            lambda: self.udp(4789, bytes(VXLAN(flags=8, vni=77)) + wire()),
            lambda: self.udp(6081, geneve + wire()),
            lambda: gtp(0x30, b""),
            lambda: gtp(0x34, extension),
            lambda: self.udp(1701, bytes(L2TP(version=2, tunnel_id=3, session_id=4)) + ppp),
            lambda: self.quote(ethertype, inner),
            lambda: self.redirect(ethertype, inner),
            lambda: self.teredo(inner) if ethertype == 0x86DD else (ethertype, inner),
        )()

    def quote(self, ethertype, inner):
        if ethertype == 0x0800:
            return self.ip(1, bytes(ICMP(type=self.pick(3, 11)))[:4] + TEXT[:4] + inner, 4)
        return self.ip(58, bytes([self.pick(1, 3), 0, 0, 0]) + TEXT[:4] + inner, 6)

    def redirect(self, ethertype, inner):
        if ethertype == 0x0800:
            return self.ip(1, bytes(ICMP(type=5, gw=IPV4)) + inner, 4)
        inner += bytes(-len(inner) % 8)
        message = inet6.ICMPv6ND_Redirect(tgt=IPV6, dst=IPV6, cksum=1)
        message /= inet6.ICMPv6NDOptDstLLAddr(lladdr=MAC) / inet6.ICMPv6NDOptRDNSS(dns=[IPV6])
        return self.ip(58, bytes(message) + bytes([4, 1 + len(inner) // 8]) + TEXT[:6] + inner, 6)

    def teredo(self, inner):
        authentication = self.pick(b"", b"\0\x01\x04\0" + TEXT + b"\0")
        origin = self.pick(b"", b"\0\0\x12\x34" + INVERTED)
        return self.udp(3544, authentication + origin + inner)
