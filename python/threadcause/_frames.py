"""Predictions as further columns of the user's DataFrame."""

from __future__ import annotations

from typing import Any

import pandas as pd

# They would only repeat the user's own columns.
OF_THE_THREAD = ("id", "site", "title", "url", "accepted_post")
# These are no predictions either, but may come from a column of another name.
OF_THE_SITE = ("state", "created_at")


def with_predictions(
    frame: pd.DataFrame, columns: list[str], threads: list[tuple[list[int], list[str]]]
) -> pd.DataFrame:
    """Each row gets the cells of the thread that it is part of."""
    of_row = {row: cells for rows, cells in threads for row in rows}
    added: dict[str, Any] = {}
    for place, column in enumerate(columns):
        if column not in OF_THE_THREAD and not (column in OF_THE_SITE and column in frame.columns):
            name = column
            while name in frame.columns:
                name = f"predicted_{name}"
            added[name] = typed(column, [of_row[row][place] if row in of_row else "" for row in range(len(frame))])
    return frame.assign(**added)


def typed(column: str, cells: list[str]) -> Any:
    if column.endswith("_confidence"):
        return pd.array([float(cell) if cell else None for cell in cells], dtype="Float64")
    if column.endswith("_confident") or column in ("resolved", "no_error", "gpu"):
        return pd.array([cell == "true" if cell else None for cell in cells], dtype="boolean")
    if column in ("posts", "fix_post", "error_line"):
        return pd.array([int(cell) if cell else None for cell in cells], dtype="Int64")
    return pd.array([cell or None for cell in cells], dtype="string")
