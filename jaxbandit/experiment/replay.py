"""One run of an experiment file, played again and drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxbandit import checks
from jaxbandit.errors import InputError
from jaxbandit.experiment.kinds import users_code
from jaxbandit.experiment.schema import read_experiment
from jaxbandit.results import style
from jaxbandit.results.folder import replacing
from jaxbandit.results.sweep_table import places, texts_of
from jaxbandit.simulation import plot_run, simulate
from jaxbandit.simulation.grid import Grid, Point

MAX_PANELS = 6


def replay(
    file: Path, run: int, to: Path, policies: Sequence[str], at: Sequence[str], engine: str | None
) -> str:
    """Draw that run of each chosen cell, and return its regret and pulls as text."""
    checks.one_of("The file's ending", to.suffix.lower(), (".png", ".pdf", ".svg"))
    plan = read_experiment(file, engine)
    points = _chosen(plan.grid, policies, at)
    numbers = points[0].cell.settings.numbers
    checks.whole("--run", run, numbers[0], numbers[-1])
    lines, width, height = [], *style.SIZE
    with replacing(to) as path, style.page(path, to.suffix.lower(), None) as page:
        page.set_size_inches(width, height * len(points))
        for row, point in enumerate(points, 1):
            cell = point.cell
            names = ("horizon", "seed", "delay", "batch")
            settings: dict[str, Any] = {name: getattr(cell.settings, name) for name in names}
            with users_code("Replaying"):
                ax, problem = page.add_subplot(len(points), 1, row), (cell.policy, cell.bandit)
                result = simulate(
                    *problem, runs=1, first_run=run, engine=plan.grid.engine, **settings
                )
                if result.engine == "leap":  # which never sees single rounds
                    result.plot(ax).set_xscale("log")
                else:
                    plot_run(*problem, run=run, ax=ax, **settings)
                style.make_room(ax)
            setting = "".join(f", {name} = {value}" for name, value in point.setting.items())
            lines.append(
                f"{point.policy} on {point.bandit}{setting}, on {result.engine}: regret "
                f"{result.final_regret[0]:,.10g}, pulls {result.pulls[0].tolist()}"
            )
    return "\n".join(lines)


def _chosen(grid: Grid, policies: Sequence[str], at: Sequence[str]) -> list[Point]:
    for label in policies:
        checks.one_of("--policy", label, grid.policies)
    points = [point for point in grid.points if not policies or point.policy in policies]
    axes = {"bandit": grid.bandits} | grid.coordinates
    for name, k in places(at, axes).items():
        text = texts_of(axes[name])[k]
        points = [p for p in points if (p.setting | {"bandit": p.bandit}).get(name, text) == text]
    if len(points) > MAX_PANELS:
        raise InputError(
            f"That is {len(points):,} cells. Choose at most {MAX_PANELS}, with --policy LABEL and "
            f"--at NAME=VALUE for {', '.join(axes)}."
        )
    return points
