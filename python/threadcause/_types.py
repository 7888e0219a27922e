"""The shapes of arguments and results, for type checkers. `docs/predict.md` says what each field means."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

PathLike = Union[str, "os.PathLike[str]"]
Item = Union[PathLike, Mapping[str, Any]]
Source = Union[Item, Iterable[Item]]


class Verdict(TypedDict):
    label: str
    confidence: float
    confident: bool
    scores: dict[str, float]


class Fix(TypedDict):
    post: int
    confidence: float
    excerpt: str


class ReportedError(TypedDict):
    message: str
    file: str | None
    line: int | None


class Known(TypedDict):
    id: str
    summary: str
    fix: list[str]
    url: str | None


class Duplicate(TypedDict):
    id: str
    url: str | None
    title: str
    score: float


class TaskVerdict(TypedDict):
    labels: list[str]
    confident: bool
    scores: dict[str, float]


class Occasional(TypedDict, total=False):
    evidence: dict[str, list[dict[str, Any]]]
    came_back: bool
    log: bool
    no_error: bool


class Prediction(Occasional):
    id: str
    site: str | None
    title: str
    url: str | None
    posts: int
    resolved: bool
    accepted_post: int | None
    cause: Verdict | None
    status: Verdict | None
    fix: Fix | None
    similar: list[dict[str, Any]]
    warnings: list[str]
    error: ReportedError | None
    known: Known | None
    gpu: bool | None
    waiting_on: str | None
    state: str | None
    created_at: str | None
    duplicates: list[Duplicate]
    tasks: dict[str, TaskVerdict]
