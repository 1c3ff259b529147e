"""Build office.pcap, a made-up minute in a small office. It needs scapy.

    python examples/make/office.py [OUTPUT]

Every address is from a private or documentation range.
"""

import sys
from pathlib import Path
from random import Random

from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Ether
from scapy.utils import wrpcap

DESKS = ["10.20.1.11", "10.20.1.12", "10.20.1.37", "10.20.2.5", "10.20.2.6"]
ROUTER, RESOLVER, SCANNER = "10.20.1.1", "10.20.9.53", "203.0.113.66"
SITES = {"payroll.example.com": "198.51.100.20", "wiki.example.org": "192.0.2.80"}
IPV6_DESK, IPV6_SITE = "2001:db8:20:1::11", "2001:db8:ffff::443"


def mac(address):
    return "02:00:00:" + bytes(address[-3:], "ascii").hex(":")


def between(source, destination):
    network = IPv6 if ":" in source else IP
    return Ether(src=mac(source), dst=mac(destination)) / network(src=source, dst=destination)


def lookup(desk, name, port):
    question, answer = DNSQR(qname=name), DNSRR(rrname=name, rdata=SITES[name])
    yield between(desk, RESOLVER) / UDP(sport=port, dport=53) / DNS(qd=question)
    yield between(RESOLVER, desk) / UDP(sport=53, dport=port) / DNS(qr=1, qd=question, an=answer)


def download(desk, site, name, port):
    request = f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n"
    response = "HTTP/1.1 204 No Content\r\n\r\n"
    ends, sequence = [(desk, port), (site, 80)], [1000, 5000]
    script = [(0, "S", ""), (1, "SA", ""), (0, "A", ""), (0, "PA", request), (1, "PA", response)]
    for side, flags, text in [*script, (0, "FA", ""), (1, "FA", ""), (0, "A", "")]:
        (source, sport), (destination, dport) = ends[side], ends[1 - side]
        ack = sequence[1 - side] if "A" in flags else 0
        segment = TCP(sport=sport, dport=dport, flags=flags, seq=sequence[side], ack=ack)
        yield between(source, destination) / segment / text
        sequence[side] += len(text) + ("S" in flags or "F" in flags)


def traffic(random):
    asker = DESKS[0]
    request = ARP(hwsrc=mac(asker), psrc=asker, pdst=ROUTER)
    yield Ether(src=mac(asker), dst="ff:ff:ff:ff:ff:ff") / request
    reply = ARP(op=2, hwsrc=mac(ROUTER), psrc=ROUTER, hwdst=mac(asker), pdst=asker)
    yield Ether(src=mac(ROUTER), dst=mac(asker)) / reply
    for desk in DESKS:
        name = random.choice(sorted(SITES))
        yield from lookup(desk, name, random.randrange(32768, 61000))
        yield from download(desk, SITES[name], name, random.randrange(32768, 61000))
    yield from download(IPV6_DESK, IPV6_SITE, "wiki.example.org", 50443)
    for host in range(8, 24):
        probe = between(SCANNER, f"10.20.1.{host}") / TCP(sport=61000, dport=22)
        yield probe
        if host % 4 == 1:
            yield between(ROUTER, SCANNER) / ICMP(type=3, code=1) / bytes(probe[IP])[:28]


def main(output):
    random, now, packets = Random(1), 1_700_000_000, []
    for packet in traffic(random):
        now += random.randrange(1, 96) / 64
        packet.time = now
        packets.append(packet)
    wrpcap(str(output), packets, endianness="<")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "office.pcap")
