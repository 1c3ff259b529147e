"""From lines to fields. A damaged line costs one row, and leaves its neighbours alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.patterns import Mask, found, matches

# How many lines a row with quoted line breaks may take.
_MAX_ROW_LINES = 10_000
_QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Splitter:
    delimiter: str
    width: int
    quoting: bool = True
    header: str | None = None
    has_remarks: bool = False

    def chunks(self, blocks: Iterable[pa.StringArray]) -> Iterator[TextChunk]:
        waiting = pa.array([], pa.string())
        for block in blocks:
            lines, whole = self._joined(*self._fitted(pa.concat_arrays([waiting, block])))
            # The rest of the last row may be in the next block.
            opened = [i for i in self._quote_ends(lines, whole)[-1:] if not whole[i]]
            # So may the row which shows that the short lines before it are no footer.
            opened.append(int(np.flatnonzero(whole).max(initial=-1)) + 1)
            end = min((i for i in opened if len(lines) - i < _MAX_ROW_LINES), default=len(lines))
            waiting = lines[end:]
            yield self._split(lines[:end], whole[:end])
        if len(waiting):
            yield self._split(*self._fitted(waiting))

    def _quote_ends(self, lines: pa.StringArray, whole: Mask) -> list[int]:
        """The lines on which a quoted field could start or end, and not both."""
        if whole.all() or not self.quoting:
            return []
        return list(np.flatnonzero(np.asarray(pc.count_substring(lines, '"')) % 2).tolist())

    def _field_counts(self, lines: pa.StringArray) -> NDArray[np.int64]:
        """Zero for a line with an unclosed quote."""
        counts = np.asarray(pc.count_substring(lines, self.delimiter), np.int64) + 1
        quoted = np.flatnonzero(pc.match_substring(lines, '"'))
        if self.quoting and len(quoted):
            some, separator = lines.take(quoted), f"\\x{ord(self.delimiter):02x}"
            field = f'(?:{_QUOTED} *|[^"\\n{separator}][^\\n{separator}]*)?'
            # With a separator put in front, every field starts with one.
            led = pc.binary_join_element_wise("", some, self.delimiter)
            outside = pc.replace_substring_regex(led, separator + _QUOTED, self.delimiter)
            is_closed = matches(some, f"{field}(?:{separator}{field})*")
            counts[quoted] = np.asarray(pc.count_substring(outside, self.delimiter)) * is_closed
        return counts

    def _fitted(self, lines: pa.StringArray) -> tuple[pa.StringArray, Mask]:
        """Empty fields past the last column are let go."""
        counts = self._field_counts(lines)
        if (long := counts > self.width).any():
            trimmed = pc.utf8_rtrim(lines.filter(long), f"{self.delimiter} ")
            short_by = self.width - self._field_counts(trimmed)
            padding = pc.binary_repeat(self.delimiter, pa.array(np.maximum(short_by, 0)))
            lines = pc.replace_with_mask(
                lines, long, pc.binary_join_element_wise(trimmed, padding, "")
            )
            counts[long] = self.width * ((short_by >= 0) & (short_by < self.width))
        return lines, counts == self.width

    def _joined(self, lines: pa.StringArray, whole: Mask) -> tuple[pa.StringArray, Mask]:
        """Join the lines that a quoted field runs across, but only if that gives a whole row."""
        ranges = [
            (first, last + 1)
            for first, last in pairwise(self._quote_ends(lines, whole))
            if last - first < _MAX_ROW_LINES and not whole[first]
        ]
        if not ranges:
            return lines, whole
        texts = lines.to_pylist()
        joined, fit = self._fitted(pa.array(["\n".join(texts[a:b]) for a, b in ranges]))
        kept, whole, done = np.ones(len(texts), bool), whole.copy(), 0
        for (start, end), row, is_row in zip(ranges, joined.to_pylist(), fit, strict=True):
            if is_row and start >= done:
                texts[start], whole[start], kept[start + 1 : end], done = row, True, False, end
        return pa.array(texts).filter(kept), whole[kept]

    def _is_remark(self, lines: pa.StringArray) -> Mask:
        """A title, or a row of units or totals, which a spreadsheet pads to the full width."""
        sep = f"\\x{ord(self.delimiter):02x}"
        unit = rf"(?:-|[(\[][^{sep}]{{1,20}}[)\]])?"
        title = rf"[^{sep}]*[A-Za-z]{{2}}[^{sep}]*{sep}{{3,}}"
        totals = rf'(?i:"?(?:grand )?(?:totals?|sum):?"?){sep}.*'
        is_remark = matches(lines, f"{title}|{totals}|{unit}(?:{sep}{unit})*")
        is_remark[is_remark] = found(lines.filter(is_remark), f"^{sep}|{sep}{sep}|{sep}$")
        return is_remark

    def _is_damaged_row(self, lines: pa.StringArray, whole: Mask, is_row: Mask) -> Mask:
        """With under half of a row's separators, it is a note or a footer unless rows go on."""
        separators = np.asarray(pc.count_substring(lines, self.delimiter))
        next_whole = np.cumsum(whole)
        rows_go_on = np.append(is_row[whole], False)[next_whole]
        is_cut = rows_go_on & (separators > 0) & ~np.asarray(pc.starts_with(lines, "#"))
        return np.asarray(~whole & (is_cut | (2 * separators >= self.width)))

    def _split(self, lines: pa.StringArray, whole: Mask) -> TextChunk:
        records, is_remark = whole.copy(), self.has_remarks and self._is_remark(lines)
        records &= np.logical_not(is_remark)
        if self.header is not None:
            header = self._fitted(pa.array([self.header]))[0][0]
            records &= ~np.asarray(pc.equal(lines, header))
        if not whole.all():
            records |= self._is_damaged_row(lines, whole, records) & np.logical_not(is_remark)
            lines = pc.if_else(whole, lines, self.delimiter * (self.width - 1))
        names = list(map(str, range(self.width)))
        rows = pa.concat_arrays(
            [pa.array([self.delimiter.join(names)]), lines.filter(records), pa.array([""])]
        )
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer()
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=text.size + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quoting and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
        columns = [column.combine_chunks() for column in table.columns]
        return TextChunk(columns, ~whole[records], int((~records).sum()))
