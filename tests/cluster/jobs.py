"""Jobs that workers can import."""

import os
import signal

from sharekit.errors import InputError


def square(number):
    return number * number


def process_id(_):
    return os.getpid()


def refuse(key, number):
    if number == 3:
        raise InputError("cannot use part 3")
    return number


def crash(key, number):
    raise ZeroDivisionError


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)
