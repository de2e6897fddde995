"""The base of those types that a description holds as one value, such as a selection of cells."""

from typing import Any, Self


class Value:
    """One value of a setting, which says for itself how it is read from plain data and written back."""

    @classmethod
    def of(cls, value: Any) -> Self:
        """Convert `value`, as a user would write it in TOML or Python."""
        raise NotImplementedError

    def to_plain(self) -> Any:
        """Data that JSON can hold, and that `of` reads back."""
        raise NotImplementedError
