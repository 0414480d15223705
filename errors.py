"""The errors that users see. Each message is one sentence: the cause, then the remedy."""


class LandSiftError(Exception):
    """A job cannot be done as it was asked."""


class Cancelled(LandSiftError):
    """The user stopped the job."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")
