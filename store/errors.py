class SiteError(Exception):
    """A failure that the user can mend; its message is one line with the cause and the remedy."""
