"""Share network data safely. Every command has a function of the same name here.

`__init__.pyi` lists the public names. Each is loaded on first use, so that no command pays for
another's libraries.
"""

import importlib

import lazy_loader

# Python binds a subpackage to its parent once, on first import. Doing that now and unbinding it
# leaves these names to the functions.
for _name in ("synth", "anonymize", "evaluate", "detect", "outsource"):
    importlib.import_module(f"{__name__}.{_name}")
    del globals()[_name]

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
