"""Make one library call in this fresh process, and print its time apart from that of imports."""

import builtins
import json
import sys
import time
from operator import add, sub


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


class ImportTimer:
    """sharekit loads libraries as it needs them, so some imports happen within the call."""

    def __init__(self) -> None:
        self.spent, self._is_timing, self._import = (0.0, 0.0), False, builtins.__import__

    def time(self, load, *arguments, **options):
        if self._is_timing:
            return load(*arguments, **options)
        self._is_timing, start = True, clocks()
        try:
            return load(*arguments, **options)
        finally:
            self.spent = tuple(map(add, self.spent, map(sub, clocks(), start)))
            self._is_timing = False

    def __call__(self, *arguments, **options):
        return self.time(self._import, *arguments, **options)


def main() -> None:
    name, arguments, options = json.loads(sys.argv[1])
    builtins.__import__ = imports = ImportTimer()
    start = clocks()
    import sharekit

    imports.time(getattr, sharekit, name)(*arguments, **options)
    wall_s, cpu_s = map(sub, map(sub, clocks(), start), imports.spent)
    print(json.dumps({"wall_s": wall_s, "cpu_s": cpu_s, "imports_s": imports.spent[0]}))


if __name__ == "__main__":
    main()
