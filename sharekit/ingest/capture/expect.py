"""What the dissector can expect next, and the protocol numbers that announce it."""

from sharekit.ingest.capture.compiled import inlined

# One header read: its layout, its size, what follows it, and the length that it declares for
# itself with its contents (0 if it declares none).
Step = tuple[int, int, int, int]

# These three end the walk.
PAYLOAD = 0
UNKNOWN = 1  # A protocol that the dissector does not read.
MALFORMED = 2

(
    ETHERNET,
    IP,
    TCP,
    UDP,
    LOOPBACK,
    SLL,
    SLL2,
    RADIOTAP,
    WLAN,
    WLAN_PADDED,
    LLC,
    SNAP,
    VLAN,
    MPLS,
    PSEUDOWIRE,
    BARE_ETHERNET,
    PPPOE,
    PPP,
    ARP,
    IPV6_OPTIONS,
    IPV6_ROUTE,
    IPV6_FRAGMENT,
    AH,
    ESP,
    UDP_LITE,
    SCTP,
    IGMP,
    ICMP,
    ICMPV6,
    ND_OPTION,
    GRE,
    ERSPAN,
    VXLAN,
    VXLAN_GPE,
    GENEVE,
    GTP,
    GTP_NEXT,
    GTP_EXTENSION,
    L2TP,
    TEREDO,
    # No type field names what these four are, so `evidence` decides.
    AFTER_MPLS,
    AFTER_GTP,
    QUOTED_IPV4,
    QUOTED_IPV6,
) = range(3, 47)

# The LINKTYPE_ numbers of pcap and pcapng. 12 and 14 are raw IP as older systems wrote it.
LINK_TYPES = {
    0: LOOPBACK,
    1: ETHERNET,
    12: IP,
    14: IP,
    101: IP,
    105: WLAN,
    108: LOOPBACK,
    113: SLL,
    127: RADIOTAP,
    228: IP,
    229: IP,
    276: SLL2,
}

_LARGEST_802_3_LENGTH = 1500


@inlined
def by_ethertype(number: int) -> int:
    if number == 0x0800 or number == 0x86DD:
        return IP
    if number == 0x8100 or number == 0x88A8 or number == 0x9100 or number == 0x9200:
        return VLAN
    if number == 0x0806 or number == 0x8035:
        return ARP
    if number == 0x8847 or number == 0x8848:
        return MPLS
    if number == 0x8863 or number == 0x8864:
        return PPPOE
    if number == 0x6558:
        return ETHERNET
    return UNKNOWN


@inlined
def by_ethertype_or_length(number: int) -> int:
    return LLC if 3 <= number <= _LARGEST_802_3_LENGTH else by_ethertype(number)


@inlined
def by_ip_protocol(number: int) -> int:
    if number == 6:
        return TCP
    if number == 17:
        return UDP
    if number == 1:
        return ICMP
    if number == 58:
        return ICMPV6
    if number == 4 or number == 41:
        return IP
    if number == 0 or number == 60:
        return IPV6_OPTIONS
    if number == 43:
        return IPV6_ROUTE
    if number == 44:
        return IPV6_FRAGMENT
    if number == 47:
        return GRE
    if number == 50:
        return ESP
    if number == 51:
        return AH
    if number == 2:
        return IGMP
    if number == 132:
        return SCTP
    if number == 136:
        return UDP_LITE
    if number == 137:
        return MPLS
    if number == 143:
        return ETHERNET
    return PAYLOAD if number == 59 else UNKNOWN
