"""Kill the owner's release at each line in turn, and race it. Run in a process that may fork."""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from sharekit.workflows.outsource_owner import outsource_status
from tests.outsourcing.exchange import begin, release

WATCHED = ("ledger.py", "storage.py", "witness.py", "files.py", "outsource_owner.py")


def release_until(fatal_line):
    """Lines count from the moment that noise could be drawn."""
    lines, armed = itertools.count(), False

    def trace(frame, event, _):
        nonlocal armed
        if not frame.f_code.co_filename.endswith(WATCHED):
            return None
        armed |= frame.f_code.co_qualname == "RoundLedger.release"
        if armed and event == "line" and next(lines) == fatal_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    release(1)


def in_child(job):
    if child := os.fork():
        return child
    job()
    os._exit(0)


def start_afresh():
    os.chdir(top)
    shutil.rmtree("run", ignore_errors=True)
    os.chdir(shutil.copytree("start", "run"))


top = Path.cwd()
os.environ["SHAREKIT_HOME"] = "home"
Path("start").mkdir()
os.chdir("start")
begin()
spent_when_killed = []
for line in itertools.count():
    start_afresh()
    _, status = os.waitpid(in_child(lambda line=line: release_until(line)), 0)
    if status == 0:
        break
    assert os.WTERMSIG(status) == signal.SIGKILL
    left = [path.read_bytes() for path in Path().glob("*") if path.is_file()]
    escaped = [text for text in left if text.startswith(b'{"format":"sharekit outsource release"')]
    spent_when_killed.append(outsource_status("site.ledger").guarantee.rounds)
    assert spent_when_killed[-1] or not escaped
    again = release(1)
    assert all(text == again for text in escaped)
    assert outsource_status("site.ledger").guarantee.rounds == 1
assert spent_when_killed == sorted(spent_when_killed)
assert min(spent_when_killed.count(0), spent_when_killed.count(1)) > 20

start_afresh()
racers = [in_child(lambda n=n: release(1, output=f"raced-{n}")) for n in range(6)]
assert [os.waitpid(racer, 0)[1] for racer in racers] == [0] * 6
assert len({Path(f"raced-{n}").read_bytes() for n in range(6)}) == 1
assert outsource_status("site.ledger").guarantee.rounds == 1
print(len(spent_when_killed))
