"""When two experiments are the same, and so share their saved work and may replace each other."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

Experiment = Mapping[str, Any]  # as in Result.experiment

BUILT_IN, LEAP = "built-in", "leap"  # an experiment's code, where it is not a user's own
_RECORDING = ("keep", "checkpoints")  # settings that change no run


def identity(experiment: Experiment) -> dict[str, Any]:
    """All that decides each run's record. Version 0.1.0 had numerics 1, and hashed all code."""
    decisive = {"numerics": 1} | _essential(dict(experiment))
    if not has_own_code(experiment) and experiment["code"] != LEAP:
        decisive["code"] = BUILT_IN
    return {key: value for key, value in decisive.items() if key not in ("runs", "traced_by")}


def has_own_code(experiment: Experiment) -> bool:
    return not (experiment["policy"]["built_in"] and experiment["bandit"]["built_in"])


def work_key(experiment: Experiment, ran_on: Mapping[str, str]) -> str:
    """The name of its saved runs. Kernels give the same bits on any device, and XLA does not."""
    device = ran_on["device"] if ran_on["engine"] == "scan" else None
    return hashlib.sha256(
        _text([identity(experiment), ran_on["engine"], device]).encode()
    ).hexdigest()


def runs_key(experiment: Experiment, ran_on: Mapping[str, str]) -> str:
    """Equal for cells that play the same runs, whatever they record of them."""
    return work_key({**experiment, **dict.fromkeys(_RECORDING)}, ran_on)


def subject(experiment: Experiment) -> str:
    """Equal for cells that a user would call the same: one policy, bandit and settings."""
    return _text(identity(experiment) | dict.fromkeys([*_RECORDING, "code", "numerics"]))


def records_all_of(old: Experiment, new: Experiment) -> bool:
    """Whether the old one's record of its runs holds all that the new one wants of them."""
    keeps_enough = min(new["keep"], old["runs"]) <= old["keep"]
    return keeps_enough and {*new["checkpoints"]} <= {*old["checkpoints"]}


def lost(old: Mapping[str, Experiment], new: Mapping[str, Experiment], sweep: bool = False) -> str:
    """What of the old experiments the new ones lack. Labels may change, and runs may be added.

    A sweep may also record less, as by default it does.
    """
    if sweep:
        old = _recorded_as(old, new)
    unsure = outdated(old, new)
    for name in _missing(old, new):
        if name not in unsure:
            return _difference(name, old[name], new[name]) if name in new else f"include {name!r}"
    return ""


def outdated(old: Mapping[str, Experiment], new: Mapping[str, Experiment]) -> set[str]:
    """Those that an upgrade alone may have changed, so that they are computed again, not refused.

    They differ only in their numerics, or in a hash of a user's code that other versions made.
    """
    old = _recorded_as(old, new)
    tracers = {each.get("traced_by") for each in new.values() if has_own_code(each)}
    recoded, changed = (set(_missing(old, new, x)) for x in (["numerics"], ["numerics", "code"]))
    return {
        name
        for name in set(_missing(old, new)) - changed
        if name not in recoded
        or (has_own_code(old[name]) and old[name].get("traced_by") not in tracers)
    }


def why_redone(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Why a manifest's cell cannot use the saved runs of an earlier one, as a clause."""
    after = new["experiment"]
    before = _recorded_as({"": old["experiment"]}, {"": after})[""]
    if outdated({"": before}, {"": after}):
        if identity(before)["numerics"] != after["numerics"]:
            return "this version of jaxbandit has corrected its runs"
        return "another version of jaxbandit or JAX saved it, so your code cannot be compared"
    if identity(before) != identity(after):
        return f"its {_first_difference(before, after)} changed"
    return "it was saved from {engine} on {device}".format(**old["ran_on"])


def _recorded_as(
    old: Mapping[str, Experiment], new: Mapping[str, Experiment]
) -> dict[str, Experiment]:
    """The old experiments, cut down to what the new ones record."""
    by_horizon, cut = {each["horizon"]: each for each in new.values()}, dict(old)
    for name, each in old.items():
        if (like := by_horizon.get(each["horizon"])) and records_all_of(each, like):
            cut[name] = {**each, **{key: like[key] for key in _RECORDING}}
    return cut


def _difference(name: str, old: Experiment, new: Experiment) -> str:
    key = _first_difference(old, new)
    if key == "code" and LEAP in (old["code"], new["code"]):
        return f"differ in engine for {name!r}, and leap has a tape of its own"
    return f"differ in {key} for {name!r}"


def _first_difference(old: Experiment, new: Experiment) -> str:
    before, after = identity(old), identity(new)
    return next((key for key in after if before.get(key) != after[key]), "runs")


def _missing(
    old: Mapping[str, Experiment], new: Mapping[str, Experiment], ignored: Sequence[str] = ()
) -> list[str]:
    def text(experiment: Experiment) -> str:
        return _text(identity(experiment) | dict.fromkeys(ignored))

    runs = {text(each): each["runs"] for each in new.values()} if old else {}
    return [name for name, each in old.items() if runs.get(text(each), 0) < each["runs"]]


def _essential(value: Any) -> Any:
    """A description less its wording, and less unset fields, which an older version may lack."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return list(map(_essential, value))
    if not isinstance(value, dict):
        return value
    if "built_in" in value:
        fields = {name: entry for name, entry in value["fields"].items() if entry is not None}
        value = value | {"text": None, "fields": fields}
    return {name: _essential(entry) for name, entry in value.items()}


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
