"""A GPU for machines that have none, to find tensors that are left on the wrong device.

    with fake_gpu() as device:
        model.fit(snapshot, Context(device))

Its tensors say that they are on `cuda:0` and obey CUDA's rules of placement, but hold real values in the
host's memory. So, unlike under torch's `FakeTensorMode`, whole models train and rank: `.item()`, sparse
products and gradients all work. It cannot tell whether CUDA has a kernel for an operation, or how it rounds.
"""

from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
PROPERTIES = {
    "device": lambda on_gpu: GPU if on_gpu else CPU,
    "is_cuda": lambda on_gpu: on_gpu,
    "is_cpu": lambda on_gpu: not on_gpu,
}
# These take tensors from both devices: they copy values, or only look at shapes and types.
ACROSS_DEVICES = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "view_as",
    "expand_as",
    "reshape_as",
}


class WrongDevice(AssertionError):
    """Not CUDA's RuntimeError, which the code under test might catch."""


@contextmanager
def fake_gpu():
    """Gives the device. Work that would fail on a GPU for a tensor's place raises `WrongDevice`."""
    mode, run_backward = _FakeGpu(), torch.autograd._engine_run_backward

    def backward(*args, **kwargs):
        with _FakeGpu(in_backward=True):  # torch turns a mode off inside the calls that it intercepts
            return run_backward(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch, mode:
        patch.setattr(torch.autograd, "_engine_run_backward", backward)
        patch.setattr(torch.cuda, "get_rng_state", lambda *_: None)
        patch.setattr(torch.cuda, "set_rng_state", lambda *_: None)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: False)
        patch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
        yield GPU


class _FakeGpu(TorchFunctionMode):
    """A tensor's place is a mark on its storage, which its views and parameters share."""

    def __init__(self, in_backward=False):
        super().__init__()
        self._unmarked_is_on_gpu = in_backward  # autograd makes gradients out of sight, in the right place

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__" and func.__self__.__name__ in PROPERTIES:
            return PROPERTIES[func.__self__.__name__](self._on_gpu(args[0]))
        if name in ("to", "cuda", "cpu"):
            return self._move(name, *args, **kwargs)
        given = _tensors(args, kwargs)
        if name in ("_parse_to", "device") or not (given or "device" in kwargs or self._unmarked_is_on_gpu):
            return func(*args, **kwargs)
        if kwargs.get("device") is not None:
            on_gpu = torch.device(kwargs["device"]).type == "cuda"
            self._check_generator(on_gpu, kwargs)
            made = func(*args, **kwargs | {"device": CPU})
            shares_memory = name in ("as_tensor", "asarray", "sparse_csr_tensor", "sparse_coo_tensor")
            return _mark(made.clone() if shares_memory else made, on_gpu)
        on_gpu = self._place(name, args, given)
        self._check_generator(on_gpu, kwargs)
        made, old = func(*args, **kwargs), {id(_storage(tensor)) for tensor in given}
        for tensor in _tensors(made):
            if id(_storage(tensor)) not in old:
                _mark(tensor, on_gpu)
        return made

    def _on_gpu(self, tensor):
        return getattr(_storage(tensor), "on_gpu", self._unmarked_is_on_gpu)

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        if name != "to":
            device, dtype = torch.device(name), None
        elif args and isinstance(args[0], Tensor):
            device, dtype = GPU if self._on_gpu(args[0]) else CPU, args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        on_gpu = self._on_gpu(tensor) if device is None else device.type == "cuda"
        return _mark(tensor.to(dtype or tensor.dtype, copy=copy or on_gpu != self._on_gpu(tensor)), on_gpu)

    def _place(self, name, args, given):
        """Whether the result is on the GPU. Raises where CUDA would."""
        if name in ACROSS_DEVICES:
            return self._on_gpu(given[0])
        if not any(map(self._on_gpu, given)):
            return False
        if name in ("numpy", "__array__"):
            raise WrongDevice("NumPy cannot read a tensor on the GPU; call .cpu() first")
        if name in ("__getitem__", "__setitem__"):
            indexes = args[1] if isinstance(args[1], tuple) else (args[1],)
            is_view = all(i is None or i is ... or isinstance(i, int | slice) for i in indexes)
            if is_view:  # assigning to a view is a copy
                return self._on_gpu(args[0])
            if self._on_gpu(args[0]):  # its indexes may be anywhere
                given = _tensors(args[0], args[2:])
        # A single number may stay on the CPU.
        if left := [tuple(each.shape) for each in given if each.dim() and not self._on_gpu(each)]:
            raise WrongDevice(f"{name} mixes tensors on the GPU with some on the CPU, of shapes {left}")
        return True

    def _check_generator(self, on_gpu, kwargs):
        if on_gpu and kwargs.get("generator") is not None and kwargs["generator"].device == CPU:
            raise WrongDevice("a generator of the CPU cannot draw on the GPU")


def _tensors(*nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


def _storage(tensor):
    if tensor.layout != torch.strided:
        tensor = tensor._values() if tensor.is_sparse else tensor.values()
    return tensor.untyped_storage()


def _mark(tensor, on_gpu):
    _storage(tensor).on_gpu = on_gpu
    return tensor
