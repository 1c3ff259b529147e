"""Renews the generated parts of docs/library.md: python -m tests.library_page

What stands between `<!-- names: a b -->` and `<!-- end -->` is made from the source of those public
names. Source is read, not reprs, which differ between versions of Python and NumPy.
"""

import ast
import inspect
import re
import textwrap
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

import sharekit

PAGE = Path(__file__).parents[1] / "docs" / "library.md"
PART = re.compile(r"(<!-- names: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
WIDTH = 100
INDENT = "    "


def renewed(page):
    def part(found):
        return f"{found[1]}\n{''.join(map(entry, found[2].split()))}{found[3]}"

    return PART.sub(part, page)


def entry(name):
    thing = getattr(sharekit, name)
    node = parse(thing)
    lines = of_class(thing) if inspect.isclass(thing) else signature(node, thing)
    parts = (f"### {name}", ast.get_docstring(node), "\n".join(["```py", *lines, "```"]))
    return "".join(f"{part}\n\n" for part in parts if part)


def parse(thing):
    return ast.parse(inspect.getsource(thing)).body[0]


def of_class(kind):
    """Its public fields, properties and methods, with those that it inherits from ours."""
    members = {}
    for owner in (base for base in kind.__mro__ if base.__module__.startswith("sharekit.")):
        for node, following in pairwise([*parse(owner).body, None]):
            if isinstance(node, ast.AnnAssign) and not node.target.id.endswith("_"):
                name, note = node.target.id, text_of(following)
                lines = [f"{name}: {type_of(node.annotation, owner)}"]
            elif isinstance(node, ast.FunctionDef):
                name, note = node.name, ast.get_docstring(node)
                lines = signature(node, owner, WIDTH - len(INDENT))
                if "classmethod" in map(ast.unparse, node.decorator_list):
                    lines = ["@classmethod", *lines]
            else:
                continue
            if name in ("__init__", "__call__") or not name.startswith("_"):
                members.setdefault(name, commented(lines, note))
    bases = f"({kind.__base__.__name__})" if issubclass(kind, Exception) else ""
    body = [INDENT + line for lines in members.values() for line in lines]
    return [f"class {kind.__name__}{bases}{':' if body else ''}", *body]


def text_of(node):
    return node.value.value if isinstance(node, ast.Expr) else None


def commented(lines, note):
    if not note:
        return lines
    note, width = " ".join(note.split()), WIDTH - len(INDENT)
    if len(beside := f"{lines[-1]}  # {note}") <= width:
        return [*lines[:-1], beside]
    return textwrap.wrap(note, width, initial_indent="# ", subsequent_indent="# ") + lines


def signature(node, owner, width=WIDTH):
    returns, decorators = (
        type_of(node.returns, owner),
        " ".join(map(ast.unparse, node.decorator_list)),
    )
    if "property" in decorators:
        return [f"{node.name}: {returns}"]
    arguments = node.args
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    placed, named = (
        [parameter(a, d, owner) for a, d in zip(*pair, strict=True) if a.arg[0] != "_"]
        for pair in ((arguments.args, defaults), (arguments.kwonlyargs, arguments.kw_defaults))
    )
    words = [*placed, *(["*", *named] if named else [])]
    if arguments.kwarg:
        words.append("**" + parameter(arguments.kwarg, None, owner))
    head, tail = f"def {node.name}(", f") -> {returns}"
    if len(line := head + ", ".join(words) + tail) <= width:
        return [line]
    lines = [INDENT[1:]]
    for word in words:
        if len(lines[-1]) + len(word) + 2 > width and lines[-1].strip():
            lines.append(INDENT[1:])
        lines[-1] += f" {word},"
    return [head, *lines, tail]


def parameter(argument, default, owner):
    text = argument.arg
    if argument.annotation:
        text += f": {type_of(argument.annotation, owner)}"
    if default is None:
        return text
    value = ast.unparse(default)
    if isinstance(default, ast.Name) and value.isupper():
        value = repr(getattr(inspect.getmodule(owner), value))
    return f"{text} = {value}".replace("'", '"')


def type_of(annotation, owner):
    """With aliases written out, and every kind of path spelled alike."""

    def written_out(found):
        value = getattr(inspect.getmodule(owner), found[0], None)
        is_alias = isinstance(value, str) or get_origin(value) in (Union, UnionType, Literal)
        return spelled(value) if is_alias else found[0]

    text = re.sub(r"(?<!\.)\b[A-Z]\w+", written_out, ast.unparse(annotation).replace("'", ""))
    text = re.sub(r"\b[a-z_.]+\.", "", text)
    return re.sub(r"str \| Path(Like\[str\])?", "PathLike", text)


def spelled(alias):
    if get_origin(alias) is Literal:
        return " | ".join(f'"{value}"' for value in get_args(alias))
    if get_origin(alias) in (Union, UnionType):
        return " | ".join(map(spelled, get_args(alias)))
    if alias is NoneType:
        return "None"
    return alias.__name__ if inspect.isclass(alias) and not get_origin(alias) else str(alias)


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
