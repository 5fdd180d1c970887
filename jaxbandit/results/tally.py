"""Statistics over runs, in float64, that blocks add up to."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

# The columns of a tally's table, which has a row per checkpoint.
MEAN = 0  # of regret
SQUARES = 1  # of regret's deviations from that mean
OPTIMAL = 2  # runs whose last pull was of a best arm
PULLS = 3  # from here on, each arm's, summed over runs


@dataclasses.dataclass
class Tally:
    runs: int
    table: np.ndarray
    wrong: float = 0.0  # runs whose most-pulled arm is not a best one
    seconds: float = 0.0

    def add(self, other: Self) -> None:
        share = other.runs / (self.runs + other.runs)
        step = other.table[:, MEAN] - self.table[:, MEAN]
        self.table[:, SQUARES:] += other.table[:, SQUARES:]
        self.table[:, SQUARES] += step**2 * self.runs * share
        self.table[:, MEAN] += step * share
        self.runs += other.runs
        self.wrong += other.wrong
        self.seconds += other.seconds

    def curves(self) -> dict[str, np.ndarray]:
        """The fields of a Result. One run leaves the standard error unknown."""
        pairs = (self.runs - 1) * self.runs or np.nan
        return {
            "mean_regret": self.table[:, MEAN],
            "stderr": np.sqrt(self.table[:, SQUARES] / pairs),
            "optimal_share": self.table[:, OPTIMAL] / self.runs,
            "mean_pulls": self.table[:, PULLS:] / self.runs,
        }


class Piece(NamedTuple):
    """What some runs of one policy on one bandit came to."""

    tally: Tally
    final_regret: np.ndarray
    regret: np.ndarray  # of those that are kept
    pulls: np.ndarray  # likewise


def blank_piece(runs: int, kept: int, points: int, arms: int) -> Piece:
    """Room for that many runs, with none of them counted yet."""
    tally = Tally(0, np.zeros((points, PULLS + arms)))
    return Piece(tally, np.empty(runs), np.empty((kept, points)), np.empty((kept, arms), np.int64))


def place(whole: Piece, part: Piece, start: int, step: int = 1) -> None:
    """Copy a part's runs to their rows of the whole."""
    for target, values in zip(whole[1:], part[1:], strict=True):
        target[start::step][: len(values)] = values
