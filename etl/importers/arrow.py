"""PyArrow makes its compute functions at import time, where a type checker cannot see them."""

from typing import Any

import pyarrow.compute

pc: Any = pyarrow.compute
