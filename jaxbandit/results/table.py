"""Results as text: for the terminal, and as CSV."""

import contextlib
import csv
import io
import math
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from jaxbandit.results import statistics

if TYPE_CHECKING:
    from jaxbandit.results.result import Result

_ARMS_SHOWN = 10
_HEADING_WIDTH = 24
OWN_TAPE = "The leap engine draws its own tape: rewards from the same laws, but not the same draws."
# A heading may have several lines.
REGRET_HEADING = "final regret\n(mean +- SE)"
TAIL_HEADINGS = [
    "99th\npercentile\nof regret",
    "most-pulled arm\nis not a best one\n(share of runs)",
    "ID of\nworst run",
]
BASELINE = "(baseline)"
SETTINGS = ("horizon", "runs", "seed", "first_run", "delay", "batch")


def result_text(result: "Result") -> str:
    lines = [
        f"{result.experiment['policy']['text']} on {result.experiment['bandit']['text']}",
        extent(result.experiment),
        "final regret  {} +- {} (mean +- standard error)".format(*_regret(result)),
        f"mean pulls    {_pulls(result)}",
        f"engine        {result.engine} on {result.device}, {_speed(result)} rounds a second",
    ]
    return "\n".join(lines + _fallback("This", result) + _own_tape([result]))


def comparison_rows(results: Mapping[str, "Result"]) -> list[list[str]]:
    baseline, first = next(iter(results.items()))
    rows = [["policy", REGRET_HEADING, difference_heading(baseline), *TAIL_HEADINGS]]
    for label, result in results.items():
        mean, _, low, high = statistics.paired_difference(result, first)
        tail = tail_cells(result.quantile(0.99), result.wrong_share, result.worst_runs(1)[0])
        gap = BASELINE if label == baseline else interval(mean, low, high)
        rows.append([label, " +- ".join(_regret(result)), gap, *tail])
    return rows if len(results) > 1 else [row[:2] + row[3:] for row in rows]


def comparison_text(results: Mapping[str, "Result"]) -> str:
    speeds = [["engine", "rounds a\nsecond"], *([r.engine, _speed(r)] for r in results.values())]
    rows = [row + speed for row, speed in zip(comparison_rows(results), speeds, strict=True)]
    baseline, first = next(iter(results.items()))
    lines = [": ".join(title(results)), "", *aligned(rows), ""]
    lines += key_to_columns(baseline if len(results) > 1 else None, first.experiment["bandit"])
    if first.experiment["arm_names"]:
        lines += ["", *(f"mean pulls of {label}: {_pulls(r)}" for label, r in results.items())]
    notes = [note for label, result in results.items() for note in _fallback(label, result)]
    return "\n".join(lines + notes + _own_tape(results.values()))


def title(results: Mapping[str, "Result"]) -> list[str]:
    """The bandit, and the extent of the runs."""
    return [bandit_label(results), extent(next(iter(results.values())).experiment)]


def bandit_label(results: Mapping[str, "Result"]) -> str:
    """The label in the experiment file that a `Comparison` keeps, or else the definition."""
    with contextlib.suppress(tomllib.TOMLDecodeError, KeyError):
        tables = tomllib.loads(getattr(results, "source", ""))["bandit"]
        return (tables[0] if isinstance(tables, list) else tables)["label"]
    return next(iter(results.values())).experiment["bandit"]["text"]


def key_to_columns(baseline: str | None, bandit: Mapping[str, Any] | None) -> list[str]:
    """What the headings have no room for. `bandit` describes the one whose tails are shown."""
    notes = ["SE is the standard error."]
    if baseline is not None:
        notes[0] += f" A negative difference means less regret than {baseline}."
    if bandit is not None:
        period = " Only the last period's pulls count." if bandit["class"] == "Changing" else ""
        notes.append(f"A run with a tie for the most-pulled arm counts in part.{period}")
    return notes


def summary_csv(results: Mapping[str, "Result"]) -> str:
    rows, first, bandit = [], next(iter(results.values())), bandit_label(results)
    for label, result in results.items():
        mean, _, low, high = statistics.paired_difference(result, first)
        quantiles = result.quantile(statistics.QUANTILES)
        rows.append(
            {
                "policy": label,
                "mean_regret": result.mean_regret[-1],
                "stderr": result.stderr[-1],
                **{"difference": mean, "difference_low": low, "difference_high": high},
                **tail_columns(quantiles, result.wrong_share, result.worst_runs(1)[0]),
                "optimal_share": result.optimal_share[-1],
                **{key: result.experiment[key] for key in SETTINGS},
                "engine": result.engine,
                "definition": result.experiment["policy"]["text"],
                "bandit": bandit,
            }
        )
    return as_csv(rows)


def tail_cells(quantile: float, wrong_share: float, worst_run: int) -> list[str]:
    percent = np.format_float_positional(100 * wrong_share, 3, fractional=False, trim="-")
    return [f"{quantile:,.5g}", f"{percent}%", f"#{worst_run}"]


def tail_columns(quantiles: Any, wrong_share: float, worst_run: int) -> dict[str, Any]:
    named = {f"quantile_{p}": q for p, q in zip(statistics.QUANTILES, quantiles, strict=True)}
    return named | {"wrong_share": wrong_share, "worst_run": worst_run}


def as_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def heading_rows(headings: list[str]) -> list[list[str]]:
    """A row for each line of the headings, which all end on the last."""
    columns = [heading.split("\n") for heading in headings]
    height = max(map(len, columns))
    padded = ([""] * (height - len(column)) + column for column in columns)
    return list(map(list, zip(*padded, strict=True)))


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left, and the others to the right. The first row has the headings."""
    rows = heading_rows(rows[0]) + rows[1:]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        first, *others = (" " * (width - cell_len(x)) for x, width in zip(row, widths, strict=True))
        lines.append("  ".join([row[0] + first, *map(str.__add__, others, row[1:])]).rstrip())
    return lines


def difference_heading(baseline: str) -> str:
    return f"difference\n{wrapped(f'from {baseline}')}\n(95% CI)"


def wrapped(heading: str) -> str:
    """Never cut short, as two labels may differ only at their ends."""
    return textwrap.fill(heading, _HEADING_WIDTH, break_long_words=False, break_on_hyphens=False)


def interval(mean: float, low: float, high: float) -> str:
    return " +- ".join(to_error(mean, (high - low) / 2))


def to_error(value: float, error: float) -> tuple[str, str]:
    """A value and its error, to the error's second digit."""
    if not error > 0:
        return f"{value:,.10g}", "0" if error == 0 else "unknown"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:,.{decimals}f}", f"{error:,.{decimals}f}"


def extent(settings: Mapping[str, Any]) -> str:
    """Of an experiment, from which any settings that vary have been taken out."""
    usual = {
        "starting at run": ("first_run", 0),
        "reward delay": ("delay", 0),
        "rewards in batches of": ("batch", 1),
    }
    notes = [
        f"{words} {settings[key]:,}"
        for words, (key, plain) in usual.items()
        if settings.get(key, plain) != plain
    ]
    rounds = f" of {count(settings['horizon'], 'round')}" if "horizon" in settings else ""
    return ", ".join([count(settings["runs"], "run") + rounds, f"seed {settings['seed']}", *notes])


def rough(number: float) -> str:
    return f"{number:.1e}".replace("e+0", "e").replace("e+", "e")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _pulls(result: "Result") -> str:
    """Of the most-pulled arms, in their own order."""
    pulls = result.mean_pulls[-1]
    shown = np.sort(np.argsort(-pulls, kind="stable")[:_ARMS_SHOWN])
    names = result.experiment["arm_names"] or [f"arm {arm}" for arm in range(len(pulls))]
    cells = [f"{names[arm]} = {pulls[arm]:,.1f}" for arm in shown]
    if others := len(pulls) - len(shown):
        cells.append(f"{count(others, 'other arm')} = {np.delete(pulls, shown).sum():,.1f} in all")
    return "; ".join(cells)


def _regret(result: "Result") -> tuple[str, str]:
    return to_error(result.mean_regret[-1], result.stderr[-1])


def _speed(result: "Result") -> str:
    return rough(result.rounds_per_second)


def _fallback(subject: str, result: "Result") -> list[str]:
    return [fallback_text(subject, result.engine, result.fallback)] if result.fallback else []


def fallback_text(subject: str, engine: str, reason: str) -> str:
    instead = "the CPU, not the GPU" if engine == "fused" else "the scan engine, not the fused one"
    return f"{subject} ran on {instead}: {reason}."


def _own_tape(results: Iterable["Result"]) -> list[str]:
    return [OWN_TAPE] if any(result.engine == "leap" for result in results) else []


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops that."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
