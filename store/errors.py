class SiteError(Exception):
    """A failure that the user can mend; its message is one line with the cause and the remedy."""


class ServerAway(SiteError):
    """A local server is not where its home says, which is also so while it starts or stops."""
