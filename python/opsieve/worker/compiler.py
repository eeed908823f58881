"""What the worker needs of a compiler."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable

    import onnx

    Announce = Callable[..., None]


class Compiler(Protocol):
    version: str
    device: str

    def run(self, model: onnx.ModelProto, inputs: list[Any], announce: Announce) -> list[Any]:
        """Calls `announce(stage=NAME)` before each stage. Raises NotImplementedError to decline the case."""


class UnavailableError(Exception):
    """The back end cannot work here. The arguments are the reason and the next step."""


class DiagnosticError(Exception):
    """A compiler's own words on a case, from state made for that case alone: a new worker would say the same."""


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
