"""Results as text: for the terminal, and as CSV."""

import csv
import io
import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from jaxbandit.results import statistics

if TYPE_CHECKING:
    from jaxbandit.results.result import Result

_ARMS_SHOWN = 10
OWN_TAPE = "The leap engine plays its own tape, with the law of the others' but not their rewards."
TAIL_HEADINGS = ["99th pct", "wrong arm", "worst run"]
SETTINGS = ("horizon", "runs", "seed", "first_run", "delay", "batch")


def result_text(result: "Result") -> str:
    lines = [
        f"{result.experiment['policy']['text']} on {result.experiment['bandit']['text']}",
        extent(result.experiment),
        "final regret  {} +- {} (standard error)".format(*_regret(result)),
        f"mean pulls    {_pulls(result)}",
        f"engine        {result.engine} on {result.device}, {_speed(result)} rounds a second",
    ]
    return "\n".join(lines + _fallback("This", result) + _own_tape([result]))


def comparison_rows(results: Mapping[str, "Result"]) -> list[list[str]]:
    baseline, first = next(iter(results.items()))
    rows = [["policy", "mean regret", difference_heading(baseline), *TAIL_HEADINGS]]
    for label, result in results.items():
        mean, _, low, high = statistics.paired_difference(result, first)
        tail = tail_cells(result.quantile(0.99), result.wrong_share, result.worst_runs(1)[0])
        gap = "" if label == baseline else interval(mean, low, high)
        rows.append([label, " +- ".join(_regret(result)), gap, *tail])
    return rows if len(results) > 1 else [row[:2] + row[3:] for row in rows]


def comparison_text(results: Mapping[str, "Result"]) -> str:
    speeds = [["engine", "rounds/s"], *([r.engine, _speed(r)] for r in results.values())]
    rows = [row + speed for row, speed in zip(comparison_rows(results), speeds, strict=True)]
    first = next(iter(results.values())).experiment
    lines = [f"{first['bandit']['text']}: {extent(first)}", "", *aligned(rows)]
    if first["arm_names"]:
        lines += ["", *(f"mean pulls of {label}: {_pulls(r)}" for label, r in results.items())]
    notes = [note for label, result in results.items() for note in _fallback(label, result)]
    return "\n".join(lines + notes + _own_tape(results.values()))


def summary_csv(results: Mapping[str, "Result"]) -> str:
    rows, first = [], next(iter(results.values()))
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
                "bandit": result.experiment["bandit"]["text"],
            }
        )
    return as_csv(rows)


def tail_cells(quantile: float, wrong_share: float, worst_run: int) -> list[str]:
    percent = np.format_float_positional(100 * wrong_share, 3, fractional=False, trim="-")
    return [f"{quantile:,.5g}", f"{percent}%", str(worst_run)]


def tail_columns(quantiles: Any, wrong_share: float, worst_run: int) -> dict[str, Any]:
    named = {f"quantile_{p}": q for p, q in zip(statistics.QUANTILES, quantiles, strict=True)}
    return named | {"wrong_share": wrong_share, "worst_run": worst_run}


def as_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        first, *others = (" " * (width - cell_len(x)) for x, width in zip(row, widths, strict=True))
        lines.append("  ".join([row[0] + first, *map(str.__add__, others, row[1:])]).rstrip())
    return lines


def difference_heading(baseline: str) -> str:
    return f"less {textwrap.shorten(baseline, 24, placeholder='...')} (95%)"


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
    usual = {"from run": ("first_run", 0), "delay": ("delay", 0), "batches of": ("batch", 1)}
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
    cells = [f"{mean:,.1f}" for mean in result.mean_pulls[-1, :_ARMS_SHOWN]]
    if names := result.experiment["arm_names"]:
        cells = [f"{name} {cell}" for name, cell in zip(names, cells, strict=False)]
    return ", ".join(cells + ["..."] * (result.mean_pulls.shape[1] > _ARMS_SHOWN))


def _regret(result: "Result") -> tuple[str, str]:
    return to_error(result.mean_regret[-1], result.stderr[-1])


def _speed(result: "Result") -> str:
    return rough(result.rounds_per_second)


def _fallback(subject: str, result: "Result") -> list[str]:
    return [fallback_text(subject, result.engine, result.fallback)] if result.fallback else []


def fallback_text(subject: str, engine: str, reason: str) -> str:
    instead = "the CPU, not the GPU" if engine == "fused" else "scan, not fused"
    return f"{subject} ran on {instead}: {reason}."


def _own_tape(results: Iterable["Result"]) -> list[str]:
    return [OWN_TAPE] if any(result.engine == "leap" for result in results) else []


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops that."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
