"""Settle what happens to each column: by the owner's word, a schema, the heading, or the cells."""

import enum
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sharekit.anonymize.tables import rules
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.tallies import Tallies, tally
from sharekit.errors import InputError, UsageError
from sharekit.ingest.columns import Category, Column, Identifier, Number, Timestamp
from sharekit.ingest.headings import suggests_time, words_of
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import load_schema, name_key
from sharekit.ingest.table import Table, open_table
from sharekit.progress import Progress


class Treatment(enum.Enum):
    # Kept where a cell parses as such.
    NUMBER = enum.auto()
    PORT = enum.auto()
    TIME = enum.auto()
    FLAGS = enum.auto()
    PUBLIC_WORD = enum.auto()
    LISTED_WORD = enum.auto()
    LABEL = enum.auto()
    ON_REQUEST = enum.auto()
    AS_IT_IS = enum.auto()
    # Mapped.
    ADDRESS = enum.auto()
    MAC = enum.auto()
    TOKEN = enum.auto()
    # Blanked.
    EMPTY = enum.auto()
    ZERO = enum.auto()
    # Whole numbers that may be addresses. The owner has to say.
    DOUBTFUL = enum.auto()


Plan = Mapping[str, Treatment]
MAPPED = (Treatment.ADDRESS, Treatment.MAC)

_IDENTIFIERS = {
    "address": Treatment.ADDRESS,
    "mac": Treatment.MAC,
    "id": Treatment.TOKEN,
    "asn": Treatment.ZERO,
    "mask": Treatment.ZERO,
}
# These tie hosts to their subnets and routers, even as pseudonyms.
_CIRCUITS = re.compile(
    r".*(vlan|mpls|snmp|ifindex|interface|nexthop|gateway).*|[sd]vln|[sd]vid|nhb?|in|out|input|output"
)
_QUANTITIES = re.compile(
    r"byte?s?|octets|bits|bps|pps|pkts?|packets|count|duration|dur|iat|idle|rate|throughput|len"
    r"|length|size"
)
_FROM_ADDRESSES = re.compile(
    r"geo(ip)?|lat|latitude|lon|lng|longitude|country|cc|city|region|postal|zip|checksum|chksum"
)
_HOSTS = re.compile(r"target|host(name)?|user(name)?|domain|ip|addr(ess)?")
# As numbers, these are pieces of an address, its mask or its AS.
_PIECES = re.compile(
    r".*(oct(et)?[0-4]|(first|second|third|fourth|last)octet|cidr|prefix|subnet|network|aspath)"
    r"|(src|dst|source|dest)?net|[sd](as|mk)"
)
# `last_seen` ends as the name of a time does, and `last_router` does not.
_TIME_ENDINGS = re.compile(
    r"[mun]?s|(milli|micro|nano|[mun])?sec(ond)?s?|at|utc|gmt|unix|stamp|switched|received|[0-9]+"
)


@dataclass(frozen=True)
class Source:
    """A table, in one file or several, that can be read again and again."""

    paths: Sequence[Path]
    options: TableOptions

    def open(self) -> AbstractContextManager[Table]:
        options = self.options
        return open_table(
            self.paths,
            options.schema,
            label=options.label,
            header=options.header,
            named=options.named,
        )


def plan_columns(source: Source, progress: Progress) -> Plan:
    with source.open() as table:
        return plan_table(table, source.options, lambda names: tally(table, names, progress))


def plan_table(
    table: Table,
    options: TableOptions,
    tally_cells: Callable[[Sequence[str]], Tallies],
    *,
    constant_circuits: bool = False,
) -> Plan:
    _check_headings(table)
    plan, declared = _requested(table, options), _declared(table, options)
    for name, column in table.schema.columns.items():
        is_label = name == table.schema.label or column.reveals_label
        treatment: Treatment | None
        if constant_circuits and _CIRCUITS.fullmatch(name_key(name)):
            treatment = Treatment.ZERO if name in declared else Treatment.EMPTY
        elif name in declared:
            treatment = _by_type(column, trusted=is_label or not options.has_builtin_schema)
        elif name == table.schema.label and options.label:
            treatment = Treatment.LABEL
        else:
            treatment = _by_heading(name, column, is_label)
        if treatment:
            plan.setdefault(name, treatment)
    if undecided := [name for name in table.schema.columns if name not in plan]:
        for name, counts in tally_cells(undecided).items():
            plan[name] = _by_cells(name, table.schema.columns[name], counts)
    if list(plan.values()) in ([Treatment.EMPTY], [Treatment.PUBLIC_WORD]):
        raise InputError(
            f"{table.name} is not a pcap or pcapng capture, nor a table of flows; give one"
        )
    return {name: plan[name] for name in table.schema.columns}


def require_owners_word(source: Source, plan: Plan) -> None:
    if doubtful := [name for name, treatment in plan.items() if treatment is Treatment.DOUBTFUL]:
        names = ", ".join(map(repr, doubtful))
        raise InputError(
            f"{source.paths[0]} has whole numbers that may be addresses in {names}; name each such "
            "column with --address to map it, --keep to release it, or --blank"
        )


def _check_headings(table: Table) -> None:
    headings = pa.array(table.layout.headings or [], pa.string())
    if (telling := ~rules.hold_no_address(headings)).any():
        raise InputError(
            f"{table.name} has an address in the name of column {telling.argmax() + 1}, and names "
            "are released; rename it, or pass --no-header if that line is a row"
        )


def _requested(table: Table, options: TableOptions) -> dict[str, Treatment]:
    plan: dict[str, Treatment] = {}
    for option, headings, treatment in (
        ("--address", options.address, Treatment.ADDRESS),
        ("--keep", options.keep, Treatment.ON_REQUEST),
        ("--blank", options.blank, Treatment.EMPTY),
    ):
        for heading in headings:
            if (name := table.column_called(heading)) is None:
                some = ", ".join([*(table.layout.headings or table.schema.columns)][:8])
                raise UsageError(
                    f"{table.name} has no column {heading!r}; give {option} one of its columns, "
                    f"which start with {some}"
                )
            if plan.setdefault(name, treatment) is not treatment:
                raise UsageError(f"{heading!r} is named by two of --address, --keep and --blank")
    for name, column in table.schema.columns.items():
        if options.keep_payload and column.type == "payload":
            plan.setdefault(name, Treatment.AS_IT_IS)
    return plan


def _declared(table: Table, options: TableOptions) -> set[str]:
    """The columns that a schema describes. The others' types are guessed from their headings."""
    if table.schema.name == NO_SCHEMA:
        return set()
    return set(load_schema(options.schema or table.schema.name).columns)


def _by_heading(name: str, column: Column, is_label: bool) -> Treatment | None:
    words = words_of(name)
    if any(map(_FROM_ADDRESSES.fullmatch, words)) and not _HOSTS.fullmatch(words[-1]):
        return Treatment.EMPTY
    # A column headed `client` or `target` may hold addresses, names or anything else, and one
    # headed `ip.dsfield` or `src_ip` may hold whole numbers of any meaning.
    names_hosts = is_label and any(map(_HOSTS.fullmatch, words))
    if column.type in ("name", "text", "id", "address") or names_hosts:
        return None
    return _by_type(column, trusted=is_label)


def _by_type(column: Column, *, trusted: bool) -> Treatment | None:
    """`trusted` lets a category hold words that no list has."""
    if isinstance(column, Identifier):
        return _IDENTIFIERS.get(column.type, Treatment.EMPTY)
    if isinstance(column, Number):
        return Treatment.PORT if column.type == "port" else Treatment.NUMBER
    if isinstance(column, Timestamp):
        return Treatment.TIME
    if isinstance(column, Category) and column.type == "flags":
        return Treatment.FLAGS
    if isinstance(column, Category) and not column.is_open:
        return Treatment.LISTED_WORD
    if isinstance(column, Category):
        return Treatment.LABEL if trusted else Treatment.PUBLIC_WORD
    return Treatment.LABEL if column.reveals_label else None


def _by_cells(name: str, column: Column, tally: Counter[str]) -> Treatment:
    half = tally["filled"] / 2
    if tally["ip"] + tally["mac"] > half / 2:
        return Treatment.ADDRESS if tally["ip"] or column.type == "address" else Treatment.MAC
    if column.type == "address" and tally["nonzero"]:
        return Treatment.DOUBTFUL
    if isinstance(column, Identifier):
        return _IDENTIFIERS.get(column.type, Treatment.EMPTY)
    if _PIECES.fullmatch(name_key(name)):
        return Treatment.EMPTY
    if tally["number"] >= half:
        like_addresses = tally["whole"] > max(0.05 * tally["nonzero"], tally["large"] / 2)
        last = "".join(words_of(name)[-1:])
        names_time = suggests_time(last) or (suggests_time(name) and _TIME_ENDINGS.fullmatch(last))
        is_time = names_time and tally["recent"] >= 0.99 * tally["large"]
        is_explained = is_time or any(map(_QUANTITIES.fullmatch, words_of(name)))
        return Treatment.DOUBTFUL if like_addresses and not is_explained else Treatment.NUMBER
    if tally["date"] > half:
        return Treatment.TIME
    return Treatment.PUBLIC_WORD if tally["word"] > half else Treatment.EMPTY
