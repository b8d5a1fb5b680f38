"""What the product raises on purpose."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line for the user: the file, if there is one, and the cause."""


class Cancelled(Exception):
    """Raised from a progress callback to stop a long job."""
