# The real package imports every architecture that it has, which takes pyright longer than all our source.
from typing import Any

def __getattr__(name: str) -> Any: ...
