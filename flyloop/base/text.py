"""Values and tables for people to read."""

from collections.abc import Sequence
from typing import Any


def shown(value: Any) -> str:
    """`value` as text. Small floats get three digits, but whole numbers keep all, since they may be ids."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"
    return str(value)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """`rows` as lines of text, with each column starting at the same place in all."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [text.ljust(width) for text, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
