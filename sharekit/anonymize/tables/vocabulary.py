"""Words that mean the same in every flow table, and so tell nothing of one network."""

import functools

from sharekit.ingest.columns import Category
from sharekit.ingest.schema import builtin_schemas, value_key

# Keywords of IANA's protocol numbers, and the further protocols that Argus and nfdump name.
_PROTOCOLS = """
    hopopt ip icmp igmp ggp ipv4 ipip ipencap ipnip st st2 tcp cbt egp igp bbn-rcc nvp pup argus
    emcon xnet chaos udp mux dcn hmp prm xns-idp trunk-1 trunk-2 leaf-1 leaf-2 rdp irtp iso-tp4
    netblt mfe-nsp merit-inp sep dccp 3pc idpr xtp ddp idpr-cmtp tp++ il ipv6 sdrp ipv6-route
    ipv6-frag idrp rsvp gre mhrp dsr bna esp ah i-nlsp swipe narp mobile tlsp skip ipv6-icmp icmp6
    icmpv6 ipv6-no ipv6-nonxt ipv6-opts any cftp sat-expak kryptolan rvd ippc sat-mon visa ipcv cpnx
    cphb wsn pvp br-sat-mon sun-nd wb-mon wb-expak iso-ip vmtp secure-vmtp vines ttp nsfnet-igp dgp
    tcf eigrp ospf sprite-rpc larp mtp ax.25 micp aes-sp3-d etherip encap pri-enc gmtp ifmp pnni pim
    aris scps qnx a/n ipcomp snp compaq-peer ipx-n-ip vrrp pgm zero l2tp ddx iatp stp srp uti smp sm
    ptp isis fire crtp crudp sccopmce iplt sps pipe sctp fc ib unas udplite mpls manet hip shim6
    wesp rohc arp rarp llc man rtp rtcp udt ipx ipx/spx lldp loop decnet
"""
# Zeek's analyzers and common services.
_SERVICES = """
    amqp ayiya bgp bittorrent bittorrenttracker dce_rpc dhcp dhcpv6 dnp3 dnp3_tcp dnp3_udp dns dtls
    finger ftp ftp-data geneve gnutella gridftp gridftp-data gssapi gtpv1 http https ident imap
    imaps ipsec irc irc-dcc-data kerberos krb krb_tcp krb_udp ldap ldap_tcp ldap_udp llmnr mdns
    modbus mount mqtt mssql mysql ncp netbios netbiosssn nfs ntlm ntp openvpn pop3 pop3s portmapper
    postgresql quic radius rdpeudp redis rfb rlogin rsh rtsp sip smb smtp smtps snmp socks ssdp ssh
    ssl stun syslog telnet teredo tftp tls vnc vxlan websocket wireguard xmpp
"""
_STATES = """
    acc clo con eco ecr fin int mas no par req rsp rst tst txd urh urn urp t f true false yes none
    other unknown in out inbound outbound ingress egress internal external accept allow allowed
    permit pass deny denied drop dropped block blocked reject reset alert ok nodata skipdata new
    established closed timeout attack anomaly
"""


@functools.cache
def public_words() -> frozenset[str]:
    """As `value_key` spells them."""
    listed = (
        value
        for schema in builtin_schemas().values()
        for name, column in schema.columns.items()
        if isinstance(column, Category)
        for value in schema.vocabulary(name)
    )
    return frozenset([*map(value_key, listed), *f"{_PROTOCOLS} {_SERVICES} {_STATES}".split()])
