"""Predicting and scoring."""

from __future__ import annotations

import functools
import json
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from . import _native
from ._listener import Listener, warn
from ._sources import Extras, as_input, as_unicode, is_frame
from ._types import PathLike, Prediction, Source

if TYPE_CHECKING:
    from pandas import DataFrame


class Classifier:
    """The built-in model, or the one in a folder that `train` wrote. Load it once; threads may share it."""

    def __init__(self, model: PathLike | None = None, device: str = "auto") -> None:
        self._model = None if model is None else Path(model).absolute()
        self._device = device
        self._native = _native.Classifier(self._model, device, Listener())

    def __reduce__(self) -> tuple[type[Classifier], tuple[Path | None, str]]:
        return type(self), (self._model, self._device)

    def __repr__(self) -> str:
        return f"Classifier(model={self._model and str(self._model)!r}, device={self._device!r})"

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        source: DataFrame,
        explain: bool = ...,
        *,
        duplicates_in: Source | DataFrame | None = ...,
        progress: bool = ...,
        **columns: str | None,
    ) -> DataFrame: ...
    @overload
    def predict(  # type: ignore[overload-cannot-match]  # Without pandas, DataFrame is Any.
        self,
        source: Source,
        explain: bool = ...,
        *,
        duplicates_in: Source | DataFrame | None = ...,
        progress: bool = ...,
        **columns: str | None,
    ) -> list[Prediction]: ...
    def predict(
        self,
        source: Any,
        explain: bool = False,
        *,
        duplicates_in: Any = None,
        progress: bool = True,
        **columns: str | None,
    ) -> Any:
        """Names the root cause, the status and the fix post of each thread.

        `source` is a text, a `pathlib.Path`, a thread as a dict, or an iterable of those, and gives a list of dicts.
        A DataFrame gives a copy with further columns. `explain` adds the lines that drove each verdict. `text_column`,
        `title_column`, `thread_column`, `author_column` and `replies_column` name columns whose names are unusual.
        `duplicates_in` is a source in which to find other threads about the same problem; there a str is a path.
        """
        if isinstance(source, str) and os.path.isfile(source):
            warn(f"{source!r} is read as a text; to read the file of that name, give a pathlib.Path")
        given = as_input(source, columns, strings_are_paths=False)
        archive = None if duplicates_in is None else as_input(duplicates_in, columns, strings_are_paths=True)
        extras = Extras(explain, archive)
        with closing(Listener(progress)) as listener:
            if not is_frame(source):
                return [json.loads(prediction) for prediction in self._native.predict(given, extras, listener)]
            threads = self._native.cells(given, len(source), extras, listener) if len(source) else []
        from ._frames import with_predictions

        return with_predictions(source, self._native.columns(), threads)

    def evaluate(self, data: Source | DataFrame, *, progress: bool = True, **columns: str | None) -> dict[str, Any]:
        """Scores the model on labelled threads, as `threadcause eval --format json` does. A str is a path here."""
        with closing(Listener(progress)) as listener:
            return json.loads(self._native.evaluate(as_input(data, columns, strings_are_paths=True), listener))

    def _diagnose(self, heading: str, log: str) -> str:
        return self._native.diagnose(heading, as_unicode(log), Listener())


@functools.cache
def builtin() -> Classifier:
    return Classifier()


@overload
def predict(  # type: ignore[overload-overlap]
    source: DataFrame,
    explain: bool = ...,
    *,
    duplicates_in: Source | DataFrame | None = ...,
    progress: bool = ...,
    **columns: str | None,
) -> DataFrame: ...
@overload
def predict(  # type: ignore[overload-cannot-match]
    source: Source,
    explain: bool = ...,
    *,
    duplicates_in: Source | DataFrame | None = ...,
    progress: bool = ...,
    **columns: str | None,
) -> list[Prediction]: ...
def predict(
    source: Any, explain: bool = False, *, duplicates_in: Any = None, progress: bool = True, **columns: str | None
) -> Any:
    """`Classifier.predict` with the built-in model, which is loaded on the first call."""
    return builtin().predict(source, explain, duplicates_in=duplicates_in, progress=progress, **columns)


def evaluate(
    data: Source | DataFrame,
    model: PathLike | Classifier | None = None,
    *,
    progress: bool = True,
    **columns: str | None,
) -> dict[str, Any]:
    """`Classifier.evaluate` with a model folder, a loaded model, or the built-in one."""
    classifier = model if isinstance(model, Classifier) else builtin() if model is None else Classifier(model)
    return classifier.evaluate(data, progress=progress, **columns)
