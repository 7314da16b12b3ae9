"""The one exception that means "the input is at fault, not the program"."""


class InputError(ValueError):
    """A mistake that the user can mend. The message is one line: the cause, then the mend."""
