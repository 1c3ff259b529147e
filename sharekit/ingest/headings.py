"""What a heading says about its column. Headings are public, so this costs no privacy."""

import re
from collections.abc import Iterable, Sequence

from sharekit.ingest.columns import Category, Column, Identifier, IdentifierType, Number, Unknown
from sharekit.ingest.schema import bare, name_key


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SIDE = "(?:src|dst|dest|destination|source|client|server|orig|resp|local|remote|nat|[sdc])?"
# The first pattern that one of a heading's words matches gives its type.
_IDENTIFIER_WORDS: dict[IdentifierType, str] = {
    "payload": f"{_SIDE}(?:payload|udata)|body",
    "mac": f"{_SIDE}mac(?:addr|address)?|hwaddr|bssid|l2|ether|oui",
    "asn": "(?:src|dst|peer)?asn?|autonomous",
    "mask": "(?:src|dst|net)?mask",
    "address": f"{_SIDE}(?:ip(?:v?[46])?(?:addr|address)?|addr|address)|nexthop|gateway|subnet",
    "name": f"{_SIDE}(?:host|user)(?:name)?|domain|fqdn|sni|qname|email|account|ssid|computer"
    "|workstation|machine|customer|subscriber|employee|login|owner|sender|recipient|imsi|imei"
    "|msisdn|phone|password|org|organization|usr|uname|principal|netbios|mail|website|vhost"
    "|endpoint|caller|callee",
    "id": "ids?|[fgu]?uids?|flowid|sessionid|userid|hostid|deviceid|hash|md5|sha|token|cookie",
    "text": "url|referr?er|useragent|query|message|msg|description|comments?|subject|filename"
    "|info|content|cmdline|uri",
}
_IDENTIFIER_KEYS: dict[IdentifierType, str] = {
    "address": "sa|da|idorigh|idresph|.*nexthop(?:ipv[46]address)?|exporter",
    "mask": ".*prefixlen(?:gth)?",
    "asn": ".*asn(?:um|umber|o)",
    "id": "|unnamed0|index|no|row|rownumber",
    "name": "name|node|peer|device|sensor|client|server"
    "|.*(?:server|node|device|sensor|client|first|last|full)name",
}
# A heading with one of these words describes an identifier, and does not hold one.
_MEASURES = _set(
    "count counts cnt num rate ratio len length size bytes byte pkts pkt packets flag flags is has "
    "ct type version proto protocol ttl tos port ports mean avg std min max total entropy "
    "duration time class score status attempts failed freq"
)
_TIME_WORDS = _set(
    "ts te time timestamp date datetime start end first last seen epoch stime ltime etime "
    "starttime endtime created updated"
)
# The likeliest label comes first.
_LABEL_KEYS = (
    "label", "labels", "attack", "attacktype", "attackcat", "attackcategory", "attackclass",
    "isattack", "ismalicious", "malicious", "isanomaly", "anomaly", "class", "verdict", "outcome",
)  # fmt: skip
_LAST_COLUMN_LABEL_KEYS = _set("target y category")
_LABEL_WORDS = _set("label labels detailedlabel attack attacktype malicious subcategory")
_OTHER_WORDS = _set(
    "proto protocol service state src dst source destination sport dport window value amount "
    "number name category direction dir action event series level method uri path feature column "
    "flow interface severity code country region group kind result target application app"
)
# In each pair, a column named with the first word never exceeds its twin with the second.
_ORDERED_WORDS = (
    ("packets pkts pkt packet", "bytes byts byt byte octets octet"),
    ("start first begin stime starttime ts", "end last stop ltime etime endtime lasttime te"),
    ("min minimum", "mean avg max maximum"),
    ("mean avg", "max maximum"),
)
_ENDS = _set(
    "src dst dest source destination from to orig origin resp originator responder remote "
    "attacker victim initiator talker hop"
)
_FILLERS = _set("num n total tot count of")


def words_of(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", bare(heading))
    return re.findall(r"[^\W_]+", spaced.casefold())


def column_for(heading: str) -> Column:
    key, words = name_key(heading), words_of(heading)
    reveals_label = key in _LABEL_KEYS[:-3] or bool(_LABEL_WORDS.intersection(words))
    if kind := _identifier_type(key, words):
        return Identifier(type=kind, reveals_label=reveals_label)
    if reveals_label:
        return Unknown(reveals_label=True)
    if re.fullmatch(f"{_SIDE}port(?:number)?|l4{_SIDE}port|.*transportport|idorigp|idrespp", key):
        return Number(type="port")
    if key in ("flags", "tcpflags", "history"):
        return Category(type="flags")
    # A protocol's number is no quantity.
    return Category(type="category") if key in ("proto", "protocol") else Unknown()


def _identifier_type(key: str, words: list[str]) -> IdentifierType | None:
    for kind, pattern in _IDENTIFIER_KEYS.items():
        if re.fullmatch(pattern, key):
            return kind
    if _MEASURES.intersection(words):
        return None
    candidates = [key, *words, *(word.rstrip("0123456789") for word in words)]
    for kind, pattern in _IDENTIFIER_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in candidates):
            return kind
    return None


def suggests_time(heading: str) -> bool:
    return bool(_TIME_WORDS.intersection(words_of(heading)))


def suggests_measure(heading: str) -> bool:
    return bool(_MEASURES.intersection(words_of(heading)))


def names_an_end(heading: str) -> bool:
    """Such as `src` or `attack source`, under which a word or a large number is a host."""
    words = set(words_of(heading))
    return bool(words & _ENDS) and words <= _ENDS | _LABEL_WORDS | _set("first last next")


def is_familiar(heading: str) -> bool:
    """Whether the text holds a word that is usual in headings and unusual in cells."""
    words = words_of(heading)
    known = _MEASURES | _TIME_WORDS | _OTHER_WORDS | {"label", "labels"}
    return bool(words and (known.intersection(words) or _identifier_type(name_key(heading), words)))


def likely_label(names: Sequence[str]) -> str | None:
    by_key = {name_key(name): name for name in names}
    last = names[-1] if name_key(names[-1]) in _LAST_COLUMN_LABEL_KEYS else None
    return next((by_key[key] for key in _LABEL_KEYS if key in by_key), last)


def likely_order(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs such as packets and bytes. The rows must still bear each one out."""
    by_words = {tuple(w for w in words_of(name) if w not in _FILLERS): name for name in names}
    pairs = []
    for words, name in by_words.items():
        for index, word in enumerate(words):
            for lows, highs in _ORDERED_WORDS:
                if word in lows.split():
                    twins = ((*words[:index], high, *words[index + 1 :]) for high in highs.split())
                    pairs += [(name, by_words[twin]) for twin in twins if twin in by_words]
    return pairs
