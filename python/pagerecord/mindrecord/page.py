"""MindSpore's MindPage: rows grouped by one field's value, a page at a time."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import show, suggest
from .checks import checked_number
from .errors import MRMDefineCategoryError, ParamTypeError, ParamValueError, UsageError, as_runtime_errors
from .opening import DEFAULT_CONSUMERS, in_row_order, open_files


class MindPage:
    """Opens files as FileReader does. Set `category_field`, then read the rows that share a value of it."""

    def __init__(self, file_name: str | list[str], num_consumer: int = DEFAULT_CONSUMERS) -> None:
        with as_runtime_errors():
            self._reader = in_row_order(open_files(file_name, num_consumer))
        opened, self._candidates = self._reader._opened, self._reader.index_fields
        if not self._candidates and "mindrecord" not in opened.formats:
            self._candidates = sorted(field.name for field in opened.stored.fields if field.is_scalar)
        self._field: str | None = None
        self._grouped: _Categories | None = None

    @property
    def candidate_fields(self) -> list[str]:
        """The index fields. A PageRecord set needs no index, so one without any offers all scalar fields."""
        return list(self._candidates)

    @property
    def category_field(self) -> str | None:
        """The candidate field whose values are the categories. None until it is assigned."""
        return self._field

    @category_field.setter
    def category_field(self, category_field: str) -> None:
        if not isinstance(category_field, str) or not category_field:
            raise ParamTypeError(f"category_field is a field's name, not {show(category_field)}")
        if category_field not in (candidates := self.candidate_fields):
            advice = suggest(category_field, candidates, "candidates") if candidates else "there are none"
            raise MRMDefineCategoryError(f'field "{category_field}" is not a candidate; {advice}')
        if category_field != self._field:
            self._field, self._grouped = category_field, None

    def read_category_info(self) -> str:
        """JSON text with the `count`, `id` and `name` of each category. The names are sorted as text."""
        categories = self._categories()
        listed = [
            {"count": len(categories.positions(number)), "id": number, "name": name}
            for name, number in categories.ids.items()
        ]
        info = {"categories": listed, "key": f"{self._field}_0"}
        return json.dumps(info, ensure_ascii=False, separators=(",", ":"))

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[dict[str, Any]]:
        """Up to `num_row` rows of a category, from its row `page * num_row`, in read order."""
        number = checked_number("category_id", category_id, 0)
        window = _window(page, num_row)
        if number >= (count := len(self._categories().ids)):
            raise UsageError(f'field "{self._field}" has {count} categories, so none has the id {number}')
        return self._read(number, window)

    def read_at_page_by_name(self, category_name: str, page: int, num_row: int) -> list[dict[str, Any]]:
        """The same, for a name as `read_category_info` gives it."""
        if not isinstance(category_name, str):
            raise ParamValueError(f'a category\'s name is a str, such as "3", not {show(category_name)}')
        window = _window(page, num_row)
        number = self._categories().ids.get(category_name)
        if number is None:
            raise UsageError(
                f'field "{self._field}" has no category {show(category_name)}; read_category_info lists them'
            )
        return self._read(number, window)

    def close(self) -> None:
        """Releases the files. It may be repeated."""
        self._reader.close()

    def _categories(self) -> _Categories:
        if self._field is None:
            raise UsageError("no field is chosen; assign one of candidate_fields to category_field first")
        if self._grouped is None:
            with as_runtime_errors():
                column = self._reader.column(self._field)
            self._grouped = _Categories(column, self._reader.schema[self._field]["type"])
        return self._grouped

    def _read(self, number: int, window: slice) -> list[dict[str, Any]]:
        positions = self._categories().positions(number)
        if window.start >= len(positions):
            raise UsageError(
                f"the page starts at row {window.start}, but the category has only {len(positions)} rows"
            )
        with as_runtime_errors():
            return self._reader.__getitems__(positions[window].tolist())


def _window(page: int, num_row: int) -> slice:
    number, size = checked_number("page", page, 0), checked_number("num_row", num_row, 1)
    return slice(number * size, (number + 1) * size)


class _Categories:
    """A column's positions, grouped by the names of their values. Nulls come first, with None for a name."""

    def __init__(self, column: NDArray[Any], kind: str) -> None:
        is_null = np.ma.getmaskarray(column)
        values = np.asarray(column)[~is_null]
        if kind == "json":
            values = np.array([json.dumps(one, ensure_ascii=False) for one in values], object)
        distinct, codes = np.unique(values, return_inverse=True)
        names = [_name(one) for one in distinct.tolist()]
        ordered = [*[None] * bool(is_null.any()), *sorted(set(names))]
        self.ids: dict[str | None, int] = {name: number for number, name in enumerate(ordered)}
        numbers = np.zeros(len(column), np.int64)
        numbers[~is_null] = np.array([self.ids[name] for name in names], np.int64)[codes]
        self._order = np.argsort(numbers, kind="stable")
        self._starts = [0, *np.cumsum(np.bincount(numbers)).tolist()]

    def positions(self, number: int) -> NDArray[np.intp]:
        return self._order[self._starts[number] : self._starts[number + 1]]


def _name(value: object) -> str:
    """MindSpore's names are SQLite's text: a float has 15 digits at most, and always a point."""
    if not isinstance(value, float):
        return str(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    digits, mark, exponent = f"{value or 0.0:.15g}".partition("e")
    return digits + ("" if "." in digits else ".0") + mark + exponent
