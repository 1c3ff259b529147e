"""The types that a schema can give a column. What a type leaves open is learned under ε."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_VALUES = 4_096
MAX_VALUE_LENGTH = 200
MAX_TICKS = 10**18
MAX_EXACT = 512
# From the year 1000 to the year 9000, in seconds since 1970.
TIME_RANGE = (-3 * 10**10, 22 * 10**10)

# Each style is named by how it writes the number one.
NumberStyle = Literal["1.00", "1", "1.0", "1,00", "1,", "1,0"]
IdentifierType = Literal["address", "mac", "asn", "mask", "id", "name", "text", "payload"]
Value = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$", max_length=MAX_VALUE_LENGTH)]
_TIME_FORMAT = (
    r"^(s|ms|us|ns|(%Y[-/.]%m[-/.]%d|%[dm][-/.]%[dm][-/.]%Y)?"
    r"([ T]?%[HI]:%M(:%S)?( %p)?( ?(Z|UTC|[+-]\d\d(:?\d\d)?))?)?)$"
)


class Document(BaseModel):
    """A part of a stored format: immutable, finite, and with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Column(Document):
    aliases: tuple[str, ...] = ()
    optional: bool = False
    reveals_label: bool = False
    public: bool = True
    """False for an entry drafted from private rows, which synthesis must not use."""
    zeek_type: Annotated[str, Field(pattern=r"^[a-z\[\]]{1,40}$")] | None = None


class Number(_Column):
    """A number from `low` to `high`, held as a whole count of ticks of 10^-decimals."""

    type: Literal["number", "port"]
    low: float = Field(default=0, ge=-MAX_TICKS, le=MAX_TICKS)
    high: float | None = Field(default=None, ge=-MAX_TICKS, le=MAX_TICKS)
    decimals: int = Field(default=0, ge=0, le=9)
    grid: Literal["coarse", "fine", "universal"] = "coarse"
    nominal: bool = False
    sentinels: tuple[Value, ...] = Field(default=(), max_length=MAX_EXACT)
    """Cells such as -1 and `-`, which are no quantity."""
    exact: tuple[float, ...] = Field(default=(), max_length=MAX_EXACT)
    style: NumberStyle | None = None

    @property
    def is_open(self) -> bool:
        return self.high is None

    @property
    def lowest_tick(self) -> int:
        return round(self.low * 10.0**self.decimals)

    @property
    def span_ticks(self) -> int:
        assert self.high is not None
        return round(self.high * 10.0**self.decimals) - self.lowest_tick

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.high is None:
            if self.low or self.decimals or self.nominal or self.grid != "coarse":
                raise ValueError("low, decimals, grid and nominal need high")
            return self
        if self.span_ticks < 0 or max(-self.low, self.high) * 10.0**self.decimals > 2 * MAX_TICKS:
            raise ValueError("low to high must rise, within 10^18 steps of zero")
        if self.nominal and (self.decimals or self.span_ticks > 100):
            raise ValueError("a nominal number must be whole, with high - low at most 100")
        if any(not self.low <= value <= self.high for value in self.exact):
            raise ValueError("exact values must lie from low to high")
        return self


class Category(_Column):
    """`flags` are strings of letters and dots, such as `.AP.SF` or Zeek's history."""

    type: Literal["category", "flags"]
    values: tuple[Value, ...] = Field(default=(), max_length=MAX_VALUES)
    open: bool = False
    learned: tuple[Value, ...] = Field(default=(), max_length=MAX_VALUES)
    """Those of the values that a charged query found in the rows."""

    @property
    def is_open(self) -> bool:
        return self.open or not self.values


class Timestamp(_Column):
    """A moment from `low` to `high` seconds since 1970, written as a date or as a number."""

    type: Literal["timestamp"]
    low: int = Field(default=0, ge=TIME_RANGE[0], le=TIME_RANGE[1])
    high: int | None = Field(default=None, ge=TIME_RANGE[0], le=TIME_RANGE[1])
    format: str = Field(default="s", pattern=_TIME_FORMAT, min_length=1)
    decimals: int = Field(default=0, ge=0, le=9)

    @property
    def is_open(self) -> bool:
        return self.high is None

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.high is not None and self.high <= self.low:
            raise ValueError("low to high must rise")
        return self


class Identifier(_Column):
    """A value that names someone, or gives an address away. Synthesis invents it."""

    type: IdentifierType

    @property
    def is_open(self) -> bool:
        return False


class Unknown(_Column):
    type: Literal["auto"] = "auto"

    @property
    def is_open(self) -> bool:
        return True


Column = Annotated[
    Number | Category | Timestamp | Identifier | Unknown, Field(discriminator="type")
]


def retyped(column: Column, new: Column) -> Column:
    """Another type for a column, in the same role."""
    role = ("aliases", "optional", "reveals_label", "zeek_type")
    return new.model_copy(update={key: getattr(column, key) for key in role})
