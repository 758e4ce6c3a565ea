"""The one exception that users are meant to see."""


class InputError(Exception):
    """Something that the user gave cannot be used. The message is one line: the cause, then the cure."""
