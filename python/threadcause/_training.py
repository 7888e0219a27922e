"""Training."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from . import _native
from ._listener import Listener
from ._sources import COLUMN_OPTIONS, as_input, as_json
from ._types import PathLike, Source

if TYPE_CHECKING:
    from pandas import DataFrame


def train(
    data: Source | DataFrame | None = None,
    out: PathLike = "threadcause-model",
    *,
    dev: Source | DataFrame | None = None,
    labels: PathLike | Iterable[PathLike] = (),
    hold_out: str | Iterable[str] = (),
    task: str | None = None,
    label_set: PathLike | None = None,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **recipe: Any,
) -> dict[str, Any]:
    """Learns a model from labelled threads, saves it in the folder `out`, and gives its figures.

    `data` and `dev` are paths, threads as dicts, or a DataFrame; without `data` it learns the starter corpus. Further
    keywords are the settings of a recipe, such as `epochs` and `init`, or name columns, such as `label_column`.
    Ctrl-C writes a checkpoint, and `resume=True` goes on from it.

    With `task`, the labels are learnt as a further task of that name, and the cause, the status and the fix stay as
    they are. `label_set` is a file of its labels' names and definitions, which can stand in for `data`.
    """
    columns = {option: recipe.pop(option, None) for option in COLUMN_OPTIONS}
    run = {
        "data": None if data is None else as_input(data, columns, strings_are_paths=True),
        "dev": None if dev is None else as_input(dev, columns, strings_are_paths=True),
        "out": out,
        "labels": as_list(labels),
        "hold_out": as_list(hold_out),
        "task": task,
        "label_set": label_set,
        "names_label_column": columns["label_column"] is not None,
        "recipe": "\n".join(assignments(recipe)) or None,
        "device": device,
        "resume": resume,
        "overwrite": overwrite,
    }
    with closing(Listener(progress)) as listener:
        return json.loads(_native.train(run, listener))


def as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, (str, os.PathLike)) else list(given)


def assignments(settings: Mapping[str, object], table: str = "") -> Iterable[str]:
    """As lines of TOML, whose strings, numbers and booleans are JSON's."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from assignments(value, f"{table}{name}.")
        elif value is not None:
            yield f"{table}{name} = {as_json(value)}"
