"""Writing the lists to the graph."""

from .lists import Published, publish_lists, read_lists, record_release
from .site_list import publish_site_list
from .tolerance import changed_lists

__all__ = ["Published", "changed_lists", "publish_lists", "publish_site_list", "read_lists", "record_release"]
