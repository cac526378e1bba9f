"""What the reader asks, where a source has two plausible readings."""

from typing import Any

from engine.errors import InputError


class AmbiguityError(InputError):
    """The source can be read in more than one way. The message gives the option to pass."""

    def __init__(self, message: str, option: str = "columns", choices: tuple[Any, ...] = ()) -> None:
        super().__init__(message)
        self.option = option
        """The field of `ReadOptions` that settles it."""
        self.choices = choices
        """The values of that field that suit this source, where they can be listed."""
