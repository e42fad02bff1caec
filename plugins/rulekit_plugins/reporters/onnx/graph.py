"""An ONNX graph in the making. A tensor is known by its name, and all but constants have one entry for each row."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

import rulekit
from rulekit.helpers import free_name

Tensor: TypeAlias = str

_OPSET, _FORMAT_VERSION = 20, 9  # the first with regular expressions. A newer one would only shut out runtimes
_ROWS = ["rows"]


class Graph:
    """`taken` are the names of the inputs, which nothing else may have."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._proto, self._taken = onnx.GraphProto(name="rules"), set(taken)
        self._made: dict[tuple[Any, ...], Tensor] = {}
        self._renamed: list[str] = []

    def add_input(self, name: str, dtype: npt.DTypeLike, meaning: str) -> Tensor:
        if not name:
            raise rulekit.InputError("an input needs a name, and a column has none. Give it one.")
        self._proto.input.append(helper.make_tensor_value_info(name, _element_type(dtype), _ROWS, meaning))
        return name

    def add_output(self, wanted: str, tensor: Tensor, dtype: npt.DTypeLike, meaning: str = "") -> None:
        name = free_name(wanted, self._taken)
        if name != wanted:
            self._renamed.append(f"{wanted!r} is taken, so the model's own is {name!r}.")
        self._proto.node.append(helper.make_node("Identity", [tensor], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _element_type(dtype), _ROWS, meaning))

    def apply(self, operator: str, *operands: Any, results: int = 1, **attributes: Any) -> Tensor:
        """The first of an operator's results. What was worked out before is used again."""
        tensors = [each if isinstance(each, Tensor) else self.constant(each) for each in operands]
        key = (operator, *tensors, *attributes.items())
        if key not in self._made:
            names = [free_name(f"{operator}_{len(self._made)}", self._taken) for _ in range(results)]
            self._proto.node.append(helper.make_node(operator, tensors, names, **attributes))
            self._made[key] = names[0]
        return self._made[key]

    def constant(self, value: npt.ArrayLike) -> Tensor:
        """Python's floats and integers get 64 bits. Text must come through here, or it would be taken for a tensor."""
        array = np.asarray(value, object if isinstance(value, str) else None)
        key = (array.dtype, repr(array.tolist()))
        if key not in self._made:
            self._made[key] = name = free_name(f"constant_{len(self._made)}", self._taken)
            self._proto.initializer.append(numpy_helper.from_array(array, name))
        return self._made[key]

    def as_double(self, tensor: Tensor) -> Tensor:
        return self.apply("Cast", tensor, to=onnx.TensorProto.DOUBLE)

    def fold(self, operator: str, tensors: Sequence[Tensor]) -> Tensor:
        """One or more tensors, joined by an operator that takes two."""
        return functools.reduce(functools.partial(self.apply, operator), tensors)

    def serialised(self, title: str, notes: Iterable[str]) -> bytes:
        model = helper.make_model(
            self._proto,
            ir_version=_FORMAT_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            producer_name="rulekit",
            doc_string="\n".join([title, *notes, *self._renamed]),
        )
        return bytes(model.SerializeToString())


def _element_type(dtype: npt.DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
