"""From whatever the user gives to the few forms that the compiled part reads."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame
    from typing_extensions import TypeIs

COLUMN_OPTIONS = ("text_column", "title_column", "thread_column", "author_column", "label_column", "replies_column", "rows")


class Text(NamedTuple):
    text: str


class Record(NamedTuple):
    name: str
    json: str


class Files(NamedTuple):
    paths: list[str]


class Table(NamedTuple):
    columns: list[str]
    rows: str


class Input(NamedTuple):
    sources: list[Text | Record | Files | Table]
    options: str


class Extras(NamedTuple):
    explain: bool
    duplicates_in: Input | None


def is_frame(source: object) -> TypeIs[DataFrame]:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def as_input(source: object, columns: Mapping[str, object], *, strings_are_paths: bool) -> Input:
    for name in columns:
        if name not in COLUMN_OPTIONS:
            raise TypeError(f"unexpected keyword argument {name!r}; columns are named with {', '.join(COLUMN_OPTIONS)}")
    options = as_json({option: str(name) for option, name in columns.items() if name is not None})
    if is_frame(source):
        return Input([as_table(source)], options)
    if isinstance(source, (str, bytes, Mapping)) or not isinstance(source, Iterable):
        items: Iterable[tuple[str, object]] = [("the source", source)]
    elif hasattr(source, "readline"):
        raise TypeError("the source is an open file; give its pathlib.Path, or its text")
    else:
        items = ((f"item {index}", item) for index, item in enumerate(source))
    sources: list[Text | Record | Files | Table] = []
    for name, item in items:
        if isinstance(item, os.PathLike) or strings_are_paths and isinstance(item, str):
            # A question in one file is joined with its replies in the next.
            if sources and isinstance(files := sources[-1], Files):
                files.paths.append(os.fspath(item))
            else:
                sources.append(Files([os.fspath(item)]))
        elif isinstance(item, str):
            if not item.strip():
                raise InputError(f"{name}: holds no text; leave it out")
            sources.append(Text(as_unicode(item.strip())))
        elif isinstance(item, Mapping):
            sources.append(Record(name, as_json(item)))
        else:
            raise TypeError(f"{name} is of type {type(item).__name__}; give a str, a pathlib.Path or a dict")
    return Input(sources, options)


def as_table(frame: DataFrame) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    columns = [as_unicode(str(name)) for name in frame.columns]
    return Table(columns, as_json(list(frame.itertuples(index=False, name=None))))


def as_json(value: object) -> str:
    return as_unicode(json.dumps(plain(value), ensure_ascii=False))


def as_unicode(text: str) -> str:
    """Without the lone surrogates that undecodable bytes leave in a str."""
    return text.encode("utf-8", "replace").decode("utf-8")


def plain(value: Any) -> Any:
    """In JSON's types, with None for each kind of missing value."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [plain(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)
