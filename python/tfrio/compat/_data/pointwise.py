"""Chains of ops that keep a tensor's shape and read nothing else that varies."""

from __future__ import annotations

from tfrio.compat._core.tensor import EagerTensor, Node, SymbolicTensor, Tensor

#: Ops that treat each entry alone and never fail, so that they may also be run on padding.
POINTWISE = frozenset(
    [
        "abs",
        "add",
        "cast",
        "equal",
        "exp",
        "full_like",
        "greater",
        "greater_equal",
        "hash_bucket",
        "identity",
        "less",
        "less_equal",
        "log",
        "log1p",
        "logical_not",
        "look_up",
        "maximum",
        "minimum",
        "multiply",
        "negative",
        "not_equal",
        "realdiv",
        "sqrt",
        "square",
        "subtract",
    ]
)


def is_pointwise(node: Node) -> bool:
    """Whether the node's result has the shape of its one symbolic input, whatever that is."""
    constants = [tensor for tensor in node.inputs if isinstance(tensor, EagerTensor)]
    if node.op.name not in POINTWISE or node.after or len(node.inputs) - len(constants) != 1:
        return False
    dims = _source(node).dims
    return all(c.dims == () or (dims is not None and c.dims == dims[-1:]) for c in constants)


def _source(node: Node) -> SymbolicTensor:
    return next(tensor for tensor in node.inputs if isinstance(tensor, SymbolicTensor))


def peel(tensor: Tensor) -> tuple[Tensor, list[Node]]:
    """The tensor of which `tensor` is a pointwise function, and the nodes between them."""
    chain: list[Node] = []
    while isinstance(tensor, SymbolicTensor) and is_pointwise(tensor.node):
        chain.insert(0, tensor.node)
        tensor = _source(tensor.node)
    return tensor, chain
