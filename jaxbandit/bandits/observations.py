"""Reading observed rewards from a CSV file, and refusing rows that are not observations."""

import array
import csv
import dataclasses
import functools
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxbandit import checks
from jaxbandit.errors import InputError, located, suggest

MAX_BYTES = 10**9
_DELIMITERS = ",;\t|"
_HEAD_LINES = 100  # the header must be among these
_MANY_ROWS = 10  # beside an arm with so many, an arm with one row is in doubt
_TRUTH = {"true": 1.0, "false": 0.0}
# The typographic minus, and full-width signs. NFKC would also turn ten squared into 102.
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c\uff05", "--+.,%")
_KEEP_ALL = "To keep every arm as it is written, set min_count = 1."

_Row = tuple[int, list[str]]  # the line on which it ends, and its cells


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a file is written, as far as the user says."""

    arm_column: str
    reward_column: str
    delimiter: str | None
    decimal: str | None
    encoding: str

    def __post_init__(self) -> None:
        for name in ("arm_column", "reward_column", "encoding"):
            checks.text(name, getattr(self, name))
        if _folded(self.arm_column) == _folded(self.reward_column):
            raise InputError("arm_column and reward_column must be different columns.")
        if self.decimal is not None:
            checks.one_of("decimal", self.decimal, (".", ","))
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise InputError(f'delimiter must be one character, as ";" or "\\t", not {mark!r}.')


class _Header(NamedTuple):
    last_line: int
    delimiter: str
    width: int
    arm_at: int
    reward_at: int


class _Arm(NamedTuple):
    name: str
    line: int  # of its first row
    rows: array.array  # its places among all the observations


def read_observations(
    file: str | os.PathLike[str], layout: Layout, min_count: int | None
) -> dict[str, np.ndarray]:
    """Each arm's rewards, by name."""
    path = checks.path("file", file)
    if min_count is not None:
        min_count = checks.whole("min_count", min_count, 1, 2**31 - 1)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 GB. Take a sample of its rows.")
        with path.open(encoding=layout.encoding, newline="") as text, located(str(path)):
            head = list(itertools.islice(text, _HEAD_LINES))
            header = _find_header(head, layout)
            body = itertools.chain(head[header.last_line :], text)
            arms, rewards = _read_rows(body, header, layout.decimal)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} cannot be read as {layout.encoding}. Save it as CSV in UTF-8, or name its "
            'encoding, as encoding = "cp1252" or "utf-16".'
        ) from None
    if min_count != 1:
        with located(str(path)):
            _refuse_summary(arms, rewards, header)
            arms = _common_arms(arms, min_count)
            _refuse_totals(arms, rewards)
            _refuse_two_spellings(arms)
    return {arm.name: rewards[arm.rows] for arm in arms}


def _rows(
    lines: Iterable[str], delimiter: str, skipped: int = 0, strict: bool = False
) -> Iterator[_Row]:
    """Unless it is `strict`, the reader lets an open quote swallow the rows that follow."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = skipped
    try:
        for row in reader:
            yield (line := skipped + reader.line_num), row
    except csv.Error as error:
        raise InputError(f"line {line + 1}: {error}. Close any open quote.") from None


def _find_header(head: list[str], layout: Layout) -> _Header:
    """The first row that names both columns. That also shows which delimiter the file has."""
    wanted = _folded(layout.arm_column), _folded(layout.reward_column)
    tables = []
    for mark in layout.delimiter or _DELIMITERS:
        tables.append(table := list(_rows(head, mark)))
        for number, (line, row) in enumerate(table):
            names = list(map(_folded, row))
            if not all(name in names for name in wanted):
                continue
            for name in wanted:
                if names.count(name) > 1:
                    raise InputError(
                        f"line {line}: {names.count(name)} columns are called {name!r}. "
                        "Rename all but one."
                    )
            width = max(k for k, name in enumerate(names) if name) + 1
            header = _Header(line, mark, width, *map(names.index, wanted))
            _refuse_rewards_above(header, table[:number])
            return header
    raise InputError(_why_no_header(tables, layout))


def _refuse_rewards_above(header: _Header, above: list[_Row]) -> None:
    """A title may be skipped, but not observations, as in a file that was sorted whole."""
    for line, row in above:
        if len(row) >= header.width and _is_numeric(row[header.reward_at]):
            raise InputError(
                f"line {line}: This row has a reward, but the header is on line "
                f"{header.last_line}. Delete the row, or move the header to the top."
            )


def _why_no_header(tables: Iterable[list[_Row]], layout: Layout) -> str:
    rows = max(([row for _, row in table] for table in tables), key=lambda x: sum(map(len, x)))
    rows = [[_tidy(cell) for cell in row if _tidy(cell)] for row in rows]
    if not any(rows):
        return f"The file is empty. It needs a header: {layout.arm_column},{layout.reward_column}"
    names = max(rows, key=len)
    if len(names) == 1:
        return (
            f"The header {names[0][:80]!r} is one column, and two are needed: "
            f"{layout.arm_column},{layout.reward_column}. If it should be split, set delimiter."
        )
    given = {"arm_column": layout.arm_column, "reward_column": layout.reward_column}
    missing = [key for key, name in given.items() if _folded(name) not in map(_folded, names)]
    key = (missing or ["arm_column"])[0]
    advice = f"set {key}. {suggest(given[key], names[:20])}"
    below = rows[rows.index(names) + 1 :]
    if all(map(_is_numeric, names[1:])):
        advice = f"If the file has no header, add one. Otherwise {advice}"
    elif len(missing) == 2 and any(sum(map(_is_numeric, row)) > 1 for row in below):
        advice = (
            "It has several columns of numbers. If that is a column for each arm, stack them into "
            "a row for each observation, with the arm's name and the reward (pandas calls this "
            f"melt). Otherwise {advice}"
        )
    else:
        advice = f"Rename one, or {advice}"
    return f"The header has no column {given[key]!r}. {advice}"


def _read_rows(
    lines: Iterable[str], header: _Header, decimal: str | None
) -> tuple[list[_Arm], np.ndarray]:
    """The arms in order of appearance, and all the rewards in the file's order."""
    arms: dict[str, _Arm] = {}
    rewards = array.array("d")
    # Files with decimal commas have other delimiters, and there 1.234 may be a thousand and more.
    point_is_decimal, doubt = decimal is not None or header.delimiter == ",", ""
    for line, row in _rows(lines, header.delimiter, header.last_line, strict=True):
        row += [""] * (header.width - len(row))
        name, cell = _tidy(row[header.arm_at]), _tidy(row[header.reward_at])
        if not name and not any(map(_tidy, row)):
            continue
        try:
            if any(map(_tidy, row[header.width :])):
                raise InputError(
                    "There are more cells than the header names. Put quotes around a cell with a "
                    f'{header.delimiter!r} in it, and for decimal commas also set decimal = ",".'
                )
            if name not in arms:
                arms[name] = _new_arm(name, line, len(arms))
            arms[name].rows.append(len(rewards))
            rewards.append(_reward(cell, decimal or "."))
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        if not point_is_decimal and "." in cell:
            point_is_decimal = not re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell)
            doubt = doubt or f"line {line}: The point in {cell!r}"
    if doubt and not point_is_decimal:
        raise InputError(
            f"{doubt} may group thousands. If so, remove it. If it marks the decimals, set "
            'decimal = ".".'
        )
    if not arms:
        raise InputError("There is no observation below the header.")
    return list(arms.values()), np.asarray(rewards)


def _new_arm(name: str, line: int, earlier: int) -> _Arm:
    if not name:
        raise InputError(
            "The arm is missing. If the row holds totals, units or a note, delete it. "
            "Otherwise fill in the arm."
        )
    checks.text("an arm's name", name)
    checks.whole("the number of arms", earlier + 1, 1, checks.MAX_ARMS)
    return _Arm(name, line, array.array("i"))


@functools.lru_cache(maxsize=4096)
def _tidy(cell: str) -> str:
    """Cells that look alike are made alike."""
    return re.sub(r"[^\S\t]+", " ", unicodedata.normalize("NFC", cell)).strip("\ufeff \t")


def _folded(cell: str) -> str:
    """Without letter case, full-width forms or invisible marks."""
    plain = unicodedata.normalize("NFKC", _tidy(cell)).casefold()
    return "".join(letter for letter in plain if unicodedata.category(letter) != "Cf")


def _number(cell: str) -> float:
    """NaN if the cell is not a number."""
    try:
        return _TRUTH[cell.lower()] if cell.lower() in _TRUTH else float(cell)
    except ValueError:
        return math.nan


def _is_numeric(cell: str) -> bool:
    return math.isfinite(_number(_tidy(cell).replace(",", ".").rstrip("%")))


def _reward(cell: str, decimal: str) -> float:
    cell = cell.translate(_PLAIN_SIGNS)
    other = "," if decimal == "." else "."
    if other in cell or not math.isfinite(reward := _number(cell.replace(decimal, "."))):
        raise InputError(_why_no_reward(cell, other))
    return reward


def _why_no_reward(cell: str, other: str) -> str:
    if not cell:
        return "The reward is missing. Fill it in, or delete the row."
    subject = f"The reward {cell[:40]!r}"
    if cell.startswith("#"):
        return f"{subject} is a spreadsheet's error. Correct the cell, or delete the row."
    parts = re.fullmatch(r"([^\d]*?)[-+]?(\d(?:[\d.,' ]*\d)?)(?:[eE][-+]?\d+)?([^\d]*)", cell)
    if not parts or not re.search(r"[^-+\deE]", cell):
        return f"{subject} is not a number, True or False. Correct it, or delete the row."
    if "%" in cell:
        return f"{subject} is a percentage. Write plain numbers, as 0.05 for 5%."
    if marks := " ".join(filter(None, [parts[1].strip(), parts[3].strip()])):
        return (
            f"{subject} has {marks[:40]!r} beside its number. Write the number alone, with a "
            "minus sign in front if it is negative."
        )
    if re.fullmatch(rf"\d+[{other}]\d+", parts[2]):
        return (
            f'{subject} has a "{other}". If that marks the decimals, set decimal = "{other}". '
            "If it groups thousands, remove it."
        )
    return f"{subject} has its digits in groups. Write it with no mark between the thousands."


def _refuse_summary(arms: list[_Arm], rewards: np.ndarray, header: _Header) -> None:
    if len(arms) == len(rewards):
        raise InputError(
            "Every arm has one row, so this is a summary, and its arms would pay with no noise. "
            "Give a row for each observation, or for conversion rates use a Bernoulli bandit "
            f"with the rates as its means. {_KEEP_ALL}"
        )
    values = np.unique(rewards[arms[0].rows])
    each_once = (np.array_equal(np.sort(rewards[arm.rows]), values) for arm in arms)
    if len(arms) > 1 and header.width > 2 and all(each_once):
        raise InputError(
            "Every arm lists the same rewards once each, so this is a summary, with their counts "
            f"in another column. Give a row for each observation. {_KEEP_ALL}"
        )


def _common_arms(arms: list[_Arm], min_count: int | None) -> list[_Arm]:
    """Those with `min_count` rows. If that is not given, a stray row is an error."""
    most = max(len(arm.rows) for arm in arms)
    if min_count is not None:
        if most < min_count:
            raise InputError(f"min_count = {min_count:,} drops every arm: none has over {most:,}.")
        return [arm for arm in arms if len(arm.rows) >= min_count]
    stray = [f"{arm.name!r} (line {arm.line})" for arm in arms if len(arm.rows) == 1]
    if stray and most >= _MANY_ROWS:
        more = f" and {len(stray) - 5:,} more" if len(stray) > 5 else ""
        raise InputError(
            f"There is only one row for {', '.join(stray[:5])}{more}, where another arm has "
            f"{most:,}. Such a row is often a total or a misspelt name. Delete or correct it, or "
            f"drop such arms with min_count = 2. {_KEEP_ALL}"
        )
    return arms


def _refuse_totals(arms: list[_Arm], rewards: np.ndarray) -> None:
    """Totals are known by their arithmetic, whatever they are called."""
    kept = np.zeros(len(rewards), bool)
    for arm in arms:
        kept[arm.rows] = True
    places, values = kept.cumsum(dtype=np.int32) - 1, rewards[kept]
    for side, ordered in (("above", values), ("below", values[::-1])):
        sums = np.concatenate([[0], ordered.cumsum()])
        for arm in arms:
            rows = places[arm.rows] if side == "above" else len(values) - 1 - places[arm.rows][::-1]
            if _sums_up(rows, ordered, sums):
                raise InputError(
                    f"line {arm.line}: {arm.name!r} looks like a summary and not an arm, as it is "
                    f"the sum or the mean of the rows {side} it. Delete all such rows. {_KEEP_ALL}"
                )


def _sums_up(rows: np.ndarray, values: np.ndarray, sums: np.ndarray) -> bool:
    """Whether each of these rows is the sum or the mean of the rows since the one before it."""
    ends = rows[:-1] if len(rows) > 2 else rows  # the last may be a grand total
    starts = np.concatenate([[0], ends[:-1] + 1])
    if (ends == starts).any() or (ends - starts).sum() < 3:
        return False
    totals = sums[ends] - sums[starts]
    if not any(all(map(_rounds_to, x, values[ends])) for x in (totals, totals / (ends - starts))):
        return False
    # With rewards of 0 and 1, or constant ones, such a match is mere chance.
    blocks = zip(starts, ends, strict=True)
    return any(values[end] != 0 and values[end] not in values[start:end] for start, end in blocks)


def _rounds_to(exact: float, written: float) -> bool:
    rounded = (round(float(exact), digits) for digits in range(2, 16))
    is_near = math.isclose(exact, written, abs_tol=0.01)  # which spares most arms the rounding
    return is_near and any(math.isclose(each, written) for each in rounded)


def _refuse_two_spellings(arms: list[_Arm]) -> None:
    seen: dict[str, _Arm] = {}
    for arm in arms:
        key = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", _folded(arm.name))  # 01, 1 and 1.0
        if (first := seen.setdefault(key, arm)) is not arm:
            raise InputError(
                f"{first.name!r} (line {first.line}) and {arm.name!r} (line {arm.line}) look like "
                f"one arm written in two ways. Write it in one way. {_KEEP_ALL}"
            )
