"""PyTorch Geometric, imported quietly. It takes seconds, so only what passes messages imports this module."""

import warnings

with warnings.catch_warnings():
    # PyG scripts some of its functions on import, which torch has deprecated. No user can act on that.
    warnings.filterwarnings("ignore", message=r"`torch\.jit\.script` is deprecated", category=FutureWarning)
    from torch_geometric.data import HeteroData
    from torch_geometric.nn import MessagePassing

__all__ = ["HeteroData", "MessagePassing"]
