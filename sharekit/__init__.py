"""Share network data safely. Every command has a function of the same name here."""

import importlib
from typing import TYPE_CHECKING, Any

from sharekit.errors import InputError, OutputError, SharekitError, UsageError

if TYPE_CHECKING:
    from sharekit.workflows.anonymize import anonymize
    from sharekit.workflows.keygen import keygen
    from sharekit.workflows.multiview import multiview
    from sharekit.workflows.release import Release
    from sharekit.workflows.reveal import reveal
    from sharekit.workflows.sample import sample
    from sharekit.workflows.study import study
    from sharekit.workflows.synth import synth
    from sharekit.workflows.views import views

# Public name -> its module. Loaded on first use, so that no command pays for another's libraries.
_EXPORTS: dict[str, str] = {
    "BackdoorDetector": "sharekit.detect.backdoor",
    "LogDetector": "sharekit.detect.logs",
    "OutlierDetector": "sharekit.detect.outliers",
    "Release": "sharekit.workflows.release",
    "detect": "sharekit.workflows.detect",
    "evaluate": "sharekit.workflows.evaluate",
    "audit": "sharekit.workflows.audit",
    "flows": "sharekit.workflows.flows",
    "outsource": "sharekit.workflows.outsource",
    "outsource_analyse": "sharekit.workflows.outsource_analyst",
    "outsource_init": "sharekit.workflows.outsource_owner",
    "outsource_propose": "sharekit.workflows.outsource_analyst",
    "outsource_release": "sharekit.workflows.outsource_owner",
    "outsource_resend": "sharekit.workflows.outsource_owner",
    "outsource_status": "sharekit.workflows.outsource_owner",
    "schema": "sharekit.workflows.schema",
    "anonymize": "sharekit.workflows.anonymize",
    "keygen": "sharekit.workflows.keygen",
    "multiview": "sharekit.workflows.multiview",
    "reveal": "sharekit.workflows.reveal",
    "sample": "sharekit.workflows.sample",
    "study": "sharekit.workflows.study",
    "synth": "sharekit.workflows.synth",
    "views": "sharekit.workflows.views",
}

__all__ = [
    "InputError",
    "OutputError",
    "Release",
    "SharekitError",
    "UsageError",
    "anonymize",
    "keygen",
    "multiview",
    "reveal",
    "sample",
    "study",
    "synth",
    "views",
]

# Python binds a subpackage to its parent once, on first import. Doing that now and unbinding it
# leaves these names to the functions.
for _name in ("synth", "anonymize", "evaluate", "detect", "outsource"):
    importlib.import_module(f"{__name__}.{_name}")
    del globals()[_name]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
