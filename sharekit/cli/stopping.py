"""Ctrl-C and its like end a command by unwinding it, which removes unfinished files."""

import math
import signal
import time
from typing import Any, Self

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
# An impatient second Ctrl-C must not cut the clean-up short.
_GRACE_S = 2.0


class Stopped(SystemExit):
    """No KeyboardInterrupt: scikit-learn catches those, and goes on with a half-trained model."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        name = signal.Signals(number).name
        self.cause = "Interrupted" if number == signal.SIGINT else f"Stopped by {name}"


class Stop:
    def __init__(self) -> None:
        self.received: Stopped | None = None
        self._deaf_until = 0.0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                self._before[number] = signal.signal(number, self._raise)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def disarm(self) -> None:
        """The command is over, and only its clean-up is left."""
        self._deaf_until = math.inf

    def _raise(self, number: int, _: object) -> None:
        if time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + _GRACE_S
            self.received = Stopped(number)
            raise self.received
