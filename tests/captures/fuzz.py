"""Coverage-guided fuzzing of the reader, dissector and rewriter. It needs atheris.

    python -m tests.captures.fuzz CORPUS_DIR [CAPTURE ...] -max_total_time=300
    python -m tests.captures.fuzz CORPUS_DIR --replay

The kernels run as plain Python, so that atheris sees their branches and numpy checks every index.
`--replay` then runs the corpus through the compiled kernels with numba's bounds checks on.
"""

import os
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from random import Random

WHOLE_FILE, ONE_FRAME, PLANTED = range(3)


def check(data):
    from tests.captures import properties

    mode, flags, rest = data[:1], int.from_bytes(data[1:2]), data[2:]
    if mode == bytes([WHOLE_FILE]):
        properties.check_any_file(rest, flags)
    elif mode == bytes([PLANTED]):
        properties.check_planted(rest[2:], int.from_bytes(rest[:2]) or None, flags)
    else:
        properties.check_any_frame(rest, flags)


def seeds(captures):
    from tests.captures import planted, properties

    random = Random(0)
    for capture in captures:
        yield bytes([WHOLE_FILE, 0]) + Path(capture).read_bytes()[:1500]
    for _ in range(200):
        choices = random.randbytes(40)
        link, frame = planted.Builder(choices).frame()
        yield bytes([ONE_FRAME, properties.LINK_TYPES.index(link) << 3]) + frame
        yield bytes([PLANTED, 0, 0, 0]) + choices


def main():
    flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
    corpus, *captures = (argument for argument in sys.argv[1:] if argument not in flags)
    replay = "--replay" in flags
    os.environ["NUMBA_BOUNDSCHECK" if replay else "NUMBA_DISABLE_JIT"] = "1"
    warnings.filterwarnings("ignore", "overflow encountered")  # Hashes are meant to wrap around.
    if not replay:
        import atheris
    with nullcontext() if replay else atheris.instrument_imports(include=["sharekit"]):
        import sharekit.anonymize.rewrite.rewriter  # noqa: F401

    Path(corpus).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds(captures)):
        (Path(corpus) / f"seed-{number}").write_bytes(seed)
    if replay:
        inputs = sorted(Path(corpus).iterdir())
        for path in inputs:
            check(path.read_bytes())
        print(f"{len(inputs)} inputs passed")
    else:
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-max_len=1500", *flags], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
