"""What the worker needs of a compiler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    import onnx

    Announce = Callable[..., None]


@dataclass
class Program:
    """A compiled model, which may run many times."""

    run: Callable[[list[Any]], list[Any]]
    # Each kernel's name, op and seconds.
    profile: Callable[[list[Any]], list[dict[str, object]]] | None = None
    # What a benchmark times, if that is not `run`.
    timed: Callable[[list[Any]], list[Any]] | None = None


class Compiler(Protocol):
    """It may also have a `name`, if the back end's kind does not say which compiler this is.

    One that takes files has `compile_file(model, path, announce, intermediates)`, and eager PyTorch's has `lower`.
    """

    version: str
    device: str

    def compile(self, model: onnx.ModelProto, announce: Announce, intermediates: Path | None) -> Program:
        """Calls `announce(stage=NAME)` before each stage. Raises NotImplementedError to decline the case."""


class UnavailableError(Exception):
    """The back end cannot work here. The arguments are the reason and the next step."""


class DiagnosticError(Exception):
    """A compiler's own words on a case, from state made for that case alone: a new worker would say the same."""


class UnjudgedError(Exception):
    """The worker cannot tell what the compiler's result is, through no fault of the compiler."""


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
