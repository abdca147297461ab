RETRAIN = "train a new one with `mednet refresh` or `mednet train`"


class GnnError(Exception):
    """A failure that the user can mend; its message is one line with the cause and the remedy."""


class NotFinite(GnnError):
    """A loss or a score is NaN or infinite."""
