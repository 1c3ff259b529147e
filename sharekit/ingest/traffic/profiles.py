"""The simulator's applications and attacks. Their figures are plausible, not measured.

A profile is a Markov chain whose states are packets. A flow starts in the first state, and ends
with whatever probability a state's successors leave over.
"""

from dataclasses import dataclass, field

from sharekit.ingest.capture.tuples import ACK, FIN, ICMP, PSH, RST, SYN, TCP, UDP

OUT, BACK = 0, 1
DATA = PSH | ACK
FULL_SEGMENT = 1_448


@dataclass(frozen=True)
class Step:
    direction: int
    flags: int
    successors: dict[str, float] = field(default_factory=dict)
    size: int = 0  # The median payload.
    spread: float = 0.0  # The standard deviation of the size's logarithm.
    # The packet comes after this median pause, plus the flow's round trip if it answers.
    pause_s: float = 0.0002
    jitter: float = 0.7
    answers: bool = False


@dataclass(frozen=True)
class Profile:
    share: float
    protocol: int
    ports: tuple[int, ...]
    steps: dict[str, Step]
    memory: float = 0.6  # The correlation between the noise of successive packets.
    is_attack: bool = False


def _connection(first: str, /, **steps: Step) -> dict[str, Step]:
    """A TCP connection around some steps, which leave it through `close`, `drop` or `abort`."""
    opening = {"accept": 0.97, "refuse": 0.015, "retry": 0.015}
    return {
        "request": Step(OUT, SYN, opening),
        "retry": Step(OUT, SYN, {"accept": 0.4, "retry": 0.4}, pause_s=1.0, jitter=0.02),
        "refuse": Step(BACK, RST | ACK, answers=True),
        "accept": Step(BACK, SYN | ACK, {"open": 1}, answers=True),
        "open": Step(OUT, ACK, {first: 1}),
        **steps,
        "close": Step(OUT, FIN | ACK, {"agree": 0.96, "refuse": 0.04}, pause_s=0.2, jitter=1.2),
        "agree": Step(BACK, FIN | ACK, {"closed": 1}, answers=True),
        "closed": Step(OUT, ACK),
        "drop": Step(BACK, FIN | ACK, {"follow": 1}, pause_s=0.05, jitter=1.2),
        "follow": Step(OUT, FIN | ACK, {"dropped": 1}),
        "dropped": Step(BACK, ACK, answers=True),
        "abort": Step(OUT, RST | ACK, pause_s=0.1),
    }


_WEB = _connection(
    "hello",
    hello=Step(OUT, DATA, {"certificate": 1}, 517, 0.1),
    certificate=Step(BACK, ACK, {"done": 1}, FULL_SEGMENT, answers=True),
    done=Step(BACK, DATA, {"get": 1}, 900, 0.4),
    get=Step(OUT, DATA, {"head": 1}, 380, 0.5, pause_s=0.08, jitter=1.3),
    head=Step(BACK, DATA, {"body": 0.6, "seen": 0.4}, 600, 0.7, answers=True),
    body=Step(BACK, ACK, {"body": 0.7, "tail": 0.3}, FULL_SEGMENT),
    tail=Step(BACK, DATA, {"seen": 1}, 500, 0.8),
    seen=Step(OUT, ACK, {"get": 0.55, "close": 0.27, "drop": 0.1, "abort": 0.08}),
)
_DOWNLOAD = _connection(
    "get",
    get=Step(OUT, DATA, {"first": 1}, 180, 0.3),
    first=Step(BACK, ACK, {"second": 1}, FULL_SEGMENT, pause_s=0.002),
    second=Step(BACK, DATA, {"seen": 1}, FULL_SEGMENT),
    seen=Step(OUT, ACK, {"first": 0.97, "drop": 0.025, "abort": 0.005}),
)
_SHELL = _connection(
    "banner",
    banner=Step(BACK, DATA, {"keys": 1}, 41, 0.1, answers=True),
    keys=Step(OUT, DATA, {"echo": 1}, 1_200, 0.1),
    key=Step(OUT, DATA, {"echo": 0.85, "screen": 0.15}, 36, pause_s=0.25, jitter=0.9),
    echo=Step(BACK, DATA, {"seen": 1}, 36, answers=True),
    screen=Step(BACK, DATA, {"screen": 0.4, "seen": 0.6}, 300, 0.9, answers=True),
    seen=Step(OUT, ACK, {"key": 0.95, "close": 0.05}),
)
_MAIL = _connection(
    "reply",
    reply=Step(BACK, DATA, {"command": 0.75, "text": 0.25}, 45, 0.4, answers=True),
    command=Step(OUT, DATA, {"reply": 1}, 30, 0.3),
    text=Step(OUT, ACK, {"text": 0.8, "queued": 0.2}, FULL_SEGMENT),
    queued=Step(BACK, DATA, {"drop": 1}, 50, 0.1, pause_s=0.1, answers=True),
)
_GUESSING = _connection(
    "banner",
    banner=Step(BACK, DATA, {"guess": 1}, 41, answers=True),
    guess=Step(OUT, DATA, {"denied": 1}, 84, 0.08, pause_s=0.005),
    denied=Step(BACK, DATA, {"guess": 0.7, "drop": 0.3}, 52, pause_s=2.0, jitter=0.1),
)
_LOOKUP = {
    "query": Step(OUT, 0, {"answer": 0.96, "again": 0.03}, 38, 0.2),
    "again": Step(OUT, 0, {"answer": 0.7}, 38, 0.2, pause_s=1.0, jitter=0.02),
    "answer": Step(BACK, 0, {"query": 0.1}, 110, 0.5, answers=True),
}
_CLOCK = {
    "query": Step(OUT, 0, {"answer": 0.98}, 48),
    "answer": Step(BACK, 0, {}, 48, answers=True),
}
_VIDEO = {
    "hello": Step(OUT, 0, {"frame": 1}, 1_250),
    "frame": Step(BACK, 0, {"frame": 0.8, "seen": 0.2}, 1_100, 0.15, pause_s=0.004, jitter=1.0),
    "seen": Step(OUT, 0, {"frame": 0.95}, 35, 0.1),
}
_VOICE = {
    "speak": Step(OUT, 0, {"listen": 0.9, "speak": 0.09}, 120, 0.3, pause_s=0.01, jitter=0.1),
    "listen": Step(BACK, 0, {"speak": 0.9, "listen": 0.09}, 120, 0.3, pause_s=0.01, jitter=0.1),
}
_PING = {
    "echo": Step(OUT, 0, {"reply": 0.9, "echo": 0.08}, 56, pause_s=1.0, jitter=0.01),
    "reply": Step(BACK, 0, {"echo": 0.75}, 56, answers=True),
}
_SCAN = {
    "probe": Step(OUT, SYN, {"shut": 0.6, "listening": 0.05}),
    "shut": Step(BACK, RST | ACK, answers=True),
    "listening": Step(BACK, SYN | ACK, {"leave": 1}, answers=True),
    "leave": Step(OUT, RST),
}
_FLOOD = {
    "request": Step(OUT, SYN, {"accept": 0.3}),
    "accept": Step(BACK, SYN | ACK, {"accept": 0.5}, pause_s=1.0, jitter=0.05),
}

PROFILES = {
    "web": Profile(0.36, TCP, (443, 443, 443, 80), _WEB),
    "download": Profile(0.04, TCP, (80, 443, 8080), _DOWNLOAD, memory=0.9),
    "shell": Profile(0.03, TCP, (22,), _SHELL, memory=0.8),
    "mail": Profile(0.04, TCP, (25, 587), _MAIL, memory=0.2),
    "dns": Profile(0.27, UDP, (53,), _LOOKUP),
    "ntp": Profile(0.03, UDP, (123,), _CLOCK),
    "video": Profile(0.05, UDP, (443,), _VIDEO, memory=0.9),
    "voice": Profile(0.02, UDP, (3478, 5004), _VOICE, memory=0.95),
    "ping": Profile(0.02, ICMP, (0,), _PING),
    "scan": Profile(0.07, TCP, tuple(range(1, 1_025)), _SCAN, is_attack=True),
    "flood": Profile(0.05, TCP, (80,), _FLOOD, is_attack=True),
    "guessing": Profile(0.02, TCP, (22,), _GUESSING, memory=0.2, is_attack=True),
}
