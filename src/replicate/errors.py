"""The one error that users are meant to see."""


class ReplicateError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause and the cure."""
