"""The ways in which a request can fail, other than by a bug."""


class Refused(Exception):
    """The request itself is at fault. Its arguments are the field and the cause."""


class NotFound(Refused):
    pass


class Needless(Exception):
    """What was asked for holds already."""


class Unavailable(Exception):
    """Something that the request needs is away or too slow just now."""


class Busy(Unavailable):
    """There is more work than can be done in time, so no other way to answer is tried."""
