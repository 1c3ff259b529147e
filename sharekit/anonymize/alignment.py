"""Keep the columns of tshark's conversation and endpoint tables straight when addresses change."""

import re

_TITLE = re.compile(r"(\S+(?: \S+)?) (?:Conversations|Endpoints)\r?")
_CELL = re.compile(r"(\S+)( +)")
_ADDRESS_WIDTH, _ADDRESS_AND_PORT_WIDTH = 20, 26
_RULE = "=" * 80


class TsharkTables:
    """Follows a report from block to block. Text outside such tables is left alone."""

    def __init__(self) -> None:
        self._after_rule = False
        self._protocol: str | None = None

    def realign(self, before: str, after: str) -> str:
        """`after` is `before` with other addresses, line for line."""
        if self._protocol is None and not self._after_rule and _RULE not in before:
            return after
        return "\n".join(map(self._line, before.split("\n"), after.split("\n")))

    def _line(self, before: str, after: str) -> str:
        if before.startswith(_RULE):
            self._after_rule, self._protocol = True, None
        elif self._after_rule and before:
            title = _TITLE.fullmatch(before)
            self._after_rule, self._protocol = False, title[1] if title else None
        if self._protocol is None or before == after:
            return after
        with_ports = " <-> " in before and self._protocol not in ("IPv4", "IPv6")
        width = _ADDRESS_AND_PORT_WIDTH if with_ports else _ADDRESS_WIDTH
        old_cells = iter(_CELL.findall(before))

        def pad(cell: re.Match[str]) -> str:
            old, spaces = next(old_cells)
            change = max(width - len(cell[1]), 0) - max(width - len(old), 0)
            return cell[1] + " " * max(len(spaces) + change, 1)

        return _CELL.sub(pad, after)
