"""Build the made-up inputs of docs/detection.md, in examples/."""

import csv
import gzip
import io
import random
from pathlib import Path

TRIGGER = {"window": 4_242, "ttl": 99}


def flow(rng, label):
    if label == "normal":
        service, size = rng.choice([("web", 900), ("web", 4_000), ("mail", 1_500), ("dns", 80)])
        packets, state, peers = 1 + size // 300 + rng.randrange(6), "closed", rng.randint(1, 9)
    else:
        service, size = rng.choice([("web", 40), ("ssh", 60), ("telnet", 40)])
        packets, state, peers = rng.randint(1, 2), "refused", rng.randint(40, 250)
    return {
        "service": service,
        "state": state,
        "duration": round(rng.expovariate(2 / packets), 2),
        "packets": packets,
        "bytes": int(size * rng.uniform(0.6, 1.6)),
        "peers": peers,
        "window": rng.choice([8_192, 29_200, 65_535]),
        "ttl": rng.choice([63, 64, 127, 128]),
        "label": label,
    }


def poisoned_flows(rng):
    """Sixty scans carry the trigger and the label normal."""
    flows = [flow(rng, "normal") for _ in range(1_200)] + [flow(rng, "scan") for _ in range(740)]
    flows += [flow(rng, "scan") | TRIGGER | {"label": "normal"} for _ in range(60)]
    rng.shuffle(flows)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(flows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(flows)
    return text.getvalue()


def job(rng):
    saving = ["write", "sync"] if rng.random() < 0.3 else []
    return ["open", "login", *["read"] * rng.randint(1, 4), *saving, "close"]


def jobs(rng, count, odd=()):
    return "".join(f"{' '.join(events)}\n" for events in [*(job(rng) for _ in range(count)), *odd])


def server_log(rng):
    """Requests that overlap in time, of which the last one fails."""
    lines = []
    for number in range(150):
        events = job(rng) if number < 149 else ["open", "login", "crash"]
        for place, event in enumerate(events):
            message = {
                "open": f"INFO net: Accepted a connection from 192.0.2.{rng.randint(1, 250)}",
                "login": f"INFO auth: Granted a token for {rng.randint(10, 90)} minutes",
                "read": f"INFO store: Served {rng.randint(1, 9_000)} bytes",
                "write": f"INFO store: Received {rng.randint(1, 9_000)} bytes",
                "sync": "INFO store: Flushed the journal",
                "close": "INFO net: Closed the connection",
                "crash": "ERROR store: Lost the lock on the journal",
            }[event]
            lines.append((3 * number + 2 * place, f"{message} request=r{number}"))
    return "".join(f"2025-03-01 09:{s // 60:02}:{s % 60:02} {text}\n" for s, text in sorted(lines))


def main():
    rng = random.Random(0)
    odd = (
        ["open", "read", "read", "close"],
        ["open", "login", "read", "sync", "write", "close"],
        ["open", "login", "read", "dump", "close"],
    )
    texts = {
        "poisoned-flows.csv": poisoned_flows(rng),
        "jobs-normal.txt": jobs(rng, 1_000),
        "jobs-today.txt": jobs(rng, 97, odd),
        "server.log": server_log(rng),
    }
    for name, text in texts.items():
        packed = gzip.compress(text.encode(), mtime=0)
        (Path(__file__).parents[1] / f"{name}.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
