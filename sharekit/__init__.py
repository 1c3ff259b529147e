"""Share network data safely. Every command has a function of the same name here."""

import importlib
from typing import TYPE_CHECKING, Any

from sharekit.errors import InputError, OutputError, SharekitError, UsageError

if TYPE_CHECKING:
    from sharekit.detect.backdoor import BackdoorDetector
    from sharekit.detect.logs import LogDetector
    from sharekit.detect.outliers import OutlierDetector
    from sharekit.evaluate.report import Evaluation
    from sharekit.workflows.anonymize import anonymize
    from sharekit.workflows.audit import audit
    from sharekit.workflows.detect import detect
    from sharekit.workflows.evaluate import evaluate
    from sharekit.workflows.flows import flows
    from sharekit.workflows.keygen import keygen
    from sharekit.workflows.multiview import multiview
    from sharekit.workflows.outsource import outsource
    from sharekit.workflows.outsource_analyst import outsource_analyse, outsource_propose
    from sharekit.workflows.outsource_owner import (
        outsource_init,
        outsource_release,
        outsource_resend,
        outsource_status,
    )
    from sharekit.workflows.release import Release
    from sharekit.workflows.reveal import reveal
    from sharekit.workflows.sample import sample
    from sharekit.workflows.schema import schema
    from sharekit.workflows.study import study
    from sharekit.workflows.synth import synth
    from sharekit.workflows.views import views

# Public name -> its module. Loaded on first use, so that no command pays for another's libraries.
_EXPORTS: dict[str, str] = {
    "BackdoorDetector": "sharekit.detect.backdoor",
    "Evaluation": "sharekit.evaluate.report",
    "LogDetector": "sharekit.detect.logs",
    "OutlierDetector": "sharekit.detect.outliers",
    "Release": "sharekit.workflows.release",
    "anonymize": "sharekit.workflows.anonymize",
    "audit": "sharekit.workflows.audit",
    "detect": "sharekit.workflows.detect",
    "evaluate": "sharekit.workflows.evaluate",
    "flows": "sharekit.workflows.flows",
    "keygen": "sharekit.workflows.keygen",
    "multiview": "sharekit.workflows.multiview",
    "outsource": "sharekit.workflows.outsource",
    "outsource_analyse": "sharekit.workflows.outsource_analyst",
    "outsource_init": "sharekit.workflows.outsource_owner",
    "outsource_propose": "sharekit.workflows.outsource_analyst",
    "outsource_release": "sharekit.workflows.outsource_owner",
    "outsource_resend": "sharekit.workflows.outsource_owner",
    "outsource_status": "sharekit.workflows.outsource_owner",
    "reveal": "sharekit.workflows.reveal",
    "sample": "sharekit.workflows.sample",
    "schema": "sharekit.workflows.schema",
    "study": "sharekit.workflows.study",
    "synth": "sharekit.workflows.synth",
    "views": "sharekit.workflows.views",
}

__all__ = [
    "BackdoorDetector",
    "Evaluation",
    "InputError",
    "LogDetector",
    "OutlierDetector",
    "OutputError",
    "Release",
    "SharekitError",
    "UsageError",
    "anonymize",
    "audit",
    "detect",
    "evaluate",
    "flows",
    "keygen",
    "multiview",
    "outsource",
    "outsource_analyse",
    "outsource_init",
    "outsource_propose",
    "outsource_release",
    "outsource_resend",
    "outsource_status",
    "reveal",
    "sample",
    "schema",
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
