"""Errors whose message is fit to show to a user: one line, with the cause and the remedy."""


class PosewireError(Exception):
    """Something in the environment is missing or has failed."""


class InputError(PosewireError, ValueError):
    """A frame, mesh, file or option is malformed."""


class LimitError(PosewireError):
    """A stated limit on the number of something has been reached."""
