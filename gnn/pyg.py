"""PyTorch Geometric, imported quietly. It takes seconds, so only what passes messages imports this module."""

import sys
import warnings
from pathlib import Path
from typing import Any

with warnings.catch_warnings():
    # PyG scripts some of its functions on import, which torch has deprecated. No user can act on that.
    warnings.filterwarnings("ignore", message=r"`torch\.jit\.script` is deprecated")
    from torch_geometric import nn
    from torch_geometric.data import HeteroData

__all__ = ["HeteroData", "MessagePassing"]


class MessagePassing(nn.MessagePassing):
    """PyG writes each layer's compiled methods to the temporary folder, and leaves them there.

    Jobs start all day, each as a new process, so this deletes the files once they are loaded.
    """

    def _set_jittable_templates(self, *args: Any, **kwargs: Any) -> None:
        super()._set_jittable_templates(*args, **kwargs)
        for method in ("propagate", "edge_updater"):
            compiled = sys.modules.get(f"{self.__module__}_{type(self).__name__}_{method}")
            for attribute in ("__file__", "__cached__"):
                if file := getattr(compiled, attribute, None):
                    Path(file).unlink(missing_ok=True)
