"""The values that a quantized tensor may take, as a node in a stored graph."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import onnx_ir as ir

DOMAIN = "skinedge"
OP_TYPE = "Grid"

# An operand is an activation that is rounded only for the one layer that reads it, in a trunk that
# is otherwise float. A spare grid covers a convolution's output that fine-tuning left in float, for
# runtimes whose integer convolution must write integers.
Role = Literal["weight", "activation", "operand", "spare"]


@dataclass(frozen=True)
class Grid:
    """The multiples of `step` from `lowest` to `highest`. Weights have a step per channel."""

    role: Role
    step: tuple[float, ...]
    lowest: int
    highest: int

    @classmethod
    def of(cls, node: ir.Node | None) -> "Grid | None":
        if node is None or node.domain != DOMAIN:
            return None
        return cls(
            role=cast(Role, node.attributes["role"].as_string()),
            step=tuple(node.attributes["step"].as_floats()),
            lowest=node.attributes["lowest"].as_int(),
            highest=node.attributes["highest"].as_int(),
        )

    def attributes(self) -> dict[str, Any]:
        step = list(self.step)
        return {"role": self.role, "step": step, "lowest": self.lowest, "highest": self.highest}
