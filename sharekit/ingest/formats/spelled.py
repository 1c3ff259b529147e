"""How each format writes a column of cells."""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.formats.json_lines import LITERAL
from sharekit.ingest.formats.zeek import UNSET
from sharekit.ingest.patterns import HEX, INFINITY, NUMBER, Mask, found, matches

_STARTS_FORMULA = r"^\s*[=+\-@]"
# Signed numbers, and signs alone such as Argus's arrows, compute nothing.
_HARMLESS = rf"\s*(?:{NUMBER}|{INFINITY}|[+-][0-9.,]*|[<>?=+-]*)\s*"


def _changed(texts: pa.StringArray, which: Mask, change: Callable[[str], str]) -> pa.StringArray:
    if not which.any():
        return texts
    some = texts.filter(which).dictionary_encode()
    new = pa.array(list(map(change, some.dictionary.to_pylist())), pa.string())
    return pc.replace_with_mask(texts, which, new.take(some.indices))


def _defused(texts: pa.StringArray) -> pa.StringArray:
    """Text that a spreadsheet would run as a formula stays text."""
    risky = found(texts, _STARTS_FORMULA)
    risky[risky] = ~matches(texts.filter(risky), _HARMLESS)
    return _changed(texts, risky, lambda text: f"'{text}")


def _holds_any(texts: pa.StringArray, characters: str) -> bool:
    """A quick look at all the bytes at once, which spares most columns any work per cell."""
    data = texts.buffers()[2]
    content = data.to_pybytes() if data else b""
    return any(character in content for character in characters.encode())


def _are_plain_numbers(texts: pa.StringArray) -> bool:
    """Such as 0, 12 and 0.5, which every format takes as they are. One pattern checks them all."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), ",")
    number = r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
    return bool(matches(joined, f"{number}(?:,{number})*")[0]) and not _holds_any(texts, ",")


def csv_cells(texts: pa.StringArray, delimiter: str) -> pa.StringArray:
    if delimiter != " " and not _holds_any(texts, f'=+-@"\r\n{delimiter}'):
        return texts
    texts = _defused(texts)
    special = found(texts, f'["\r\n{delimiter}]' + "|^$" * (delimiter == " "))
    return _changed(texts, special, lambda text: '"' + text.replace('"', '""') + '"')


def zeek_cells(texts: pa.StringArray) -> pa.StringArray:
    def escape(text: str) -> str:
        return re.sub("^#|[\t\r\n]", lambda found: f"\\x{ord(found[0]):02x}", text) or UNSET

    if not _holds_any(texts, "=+-@#\t\r\n"):
        return _changed(texts, np.asarray(pc.equal(texts, "")), escape)
    return _changed(_defused(texts), found(texts, "^#|^$|[\t\r\n]"), escape)


def arff_cells(
    texts: pa.StringArray, *, is_number: bool = False, blank: str = "?"
) -> pa.StringArray:
    if _are_plain_numbers(texts):
        return texts
    if is_number:
        texts = pc.utf8_trim_whitespace(texts)
        return pc.if_else(matches(texts, NUMBER), texts, blank)

    def quote(text: str) -> str:
        escaped = re.sub(r"(['\\])", r"\\\1", text).replace("\n", r"\n").replace("\r", r"\r")
        return f"'{escaped}'" if text else blank

    return _changed(texts, ~matches(texts, r"[\w.+-]+|\?"), quote)


def json_objects(block: Sequence[pa.StringArray], paths: Sequence[Sequence[str]]) -> pa.StringArray:
    """An empty cell leaves its key out."""
    members: dict[str, list[tuple[pa.StringArray, Sequence[str]]]] = {}
    for texts, path in zip(block, paths, strict=True):
        members.setdefault(path[0], []).append((texts, path[1:]))
    parts = []
    for key, own in members.items():
        values = [_json_values(texts) for texts, rest in own if not rest]
        if nested := [(texts, rest) for texts, rest in own if rest]:
            objects = json_objects([texts for texts, _ in nested], [rest for _, rest in nested])
            values.append(pc.if_else(pc.equal(objects, "{}"), None, objects))
        name = json.dumps(key, ensure_ascii=False)
        parts.append(pc.binary_join_element_wise(f",{name}", pc.coalesce(*values), ":"))
    joined = pc.binary_join_element_wise(*parts, "", null_handling="replace")
    return pc.binary_join_element_wise("{", pc.utf8_ltrim(joined, ","), "}", "")


def _json_values(texts: pa.StringArray) -> pa.StringArray:
    def checked(text: str) -> str:
        try:
            if text[0] in '[{"' and "\n" not in text:
                json.loads(text)
                return text
        except (ValueError, RecursionError):
            pass
        return json.dumps(text, ensure_ascii=False)

    if _are_plain_numbers(texts):
        return texts
    special = found(texts, r'^[\[{]|["\\\x00-\x1f]')
    quoted = pc.binary_join_element_wise('"', texts, '"', "")
    values = pc.if_else(
        special | matches(texts, LITERAL), _changed(texts, special, checked), quoted
    )
    return pc.if_else(pc.equal(texts, ""), None, values)


def typed_cells(texts: pa.StringArray, kind: pa.DataType) -> pa.Array:
    """In a column of numbers, whatever is no number is null."""
    if pa.types.is_string(kind):
        return texts
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        if _are_plain_numbers(texts) and (pa.types.is_floating(kind) or not _holds_any(texts, ".")):
            return texts.cast(kind)
        texts = pc.utf8_trim_whitespace(texts)
        texts = _changed(texts, matches(texts, HEX), lambda text: str(int(text, 16)))
        if pa.types.is_integer(kind):
            texts = _changed(texts, found(texts, r"\.0*$"), lambda text: text.partition(".")[0])
        valid = matches(texts, "-?[0-9]+" if pa.types.is_integer(kind) else f"{NUMBER}|{INFINITY}")
    else:
        valid = np.asarray(pc.not_equal(texts, ""))
    texts = pc.if_else(valid, texts, None)
    return (texts.cast(pa.int64()) if pa.types.is_duration(kind) else texts).cast(kind)
