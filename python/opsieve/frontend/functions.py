"""Runs a user's `file.py:function`, and notes which files its result depends on."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opsieve.frontend.channel import Reply, Request
from opsieve.frontend.failures import Refusal, blaming, is_users_file, with_retries
from opsieve.frontend.weights import seed_everything

PAIR = 2
SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", f"{sys.prefix}/")


@contextlib.contextmanager
def noting_reads(read: set[str]) -> Iterator[None]:
    """Adds the user's modules, and the data files that Python opens meanwhile."""
    opened: list[Any] = []
    listening = True

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if listening and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_ACCMODE:
            opened.append(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(hook)
    try:
        yield
    finally:
        listening = False
        # A module that is loaded from its .pyc opens no source.
        opened += [vars(module).get("__file__") for module in list(sys.modules.values()) if inspect.ismodule(module)]
        files = {path for path in opened if isinstance(path, str) and os.path.isabs(path) and is_users_file(path)}
        files = {path for path in files if not path.endswith(".pyc") and not path.startswith(SYSTEM_FOLDERS)}
        # safetensors opens its files in native code, which the hook cannot see.
        folders = {Path.cwd(), *(Path(path).parent for path in files)}
        files.update(str(path) for folder in folders for path in folder.glob("*.safetensors"))
        read.update(filter(os.path.isfile, files))


def find_function(request: Request) -> Any:
    path = Path(request.name)
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    name = f"{path.stem}_source" if path.stem in sys.modules or not path.stem.isidentifier() else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    seed_everything(request.seed)
    with blaming(f"importing {path.name} raised"):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    function = getattr(module, request.function, None)
    if not callable(function):
        own = [key for key, value in vars(module).items() if inspect.isfunction(value) and value.__module__ == name]
        raise Refusal(f"{path.name} has no function '{request.function}'; it has: {', '.join(own) or 'none'}")
    return function


def variants_of(generator: Any) -> Iterator[tuple[str, Any]]:
    """Each name, with a pair or with a function that gives one."""
    names: set[str] = set()
    for item in generator:
        if not isinstance(item, (tuple, list)) or len(item) < PAIR or not isinstance(item[0], str) or not item[0]:
            raise Refusal("a function that yields must yield (name, model, inputs), with a string as the name")
        if item[0] in names:
            raise Refusal(f"two variants are named '{item[0]}'; rename one")
        names.add(item[0])
        yield item[0], item[1] if len(item) == PAIR else item[1:]


def call(request: Request, read: set[str]) -> list[Any]:
    """The model and its inputs, and perhaps its optimizer and a function that clips gradients."""

    def build() -> Any:
        seed_everything(request.seed)
        result = source()
        if request.variant is None:
            return result
        for name, content in variants_of(result):
            if name == request.variant:
                return content() if inspect.isroutine(content) or hasattr(content, "func") else content
        raise Refusal(f"{request.function}() no longer yields '{request.variant}'; add --refresh")

    with noting_reads(read):
        source = find_function(request)
        with blaming(f"{request.function}() raised"):
            result = with_retries(f"what {request.function}() needs", build)
    if inspect.isgenerator(result):
        raise Refusal(f"{request.function}() returns a generator; write `yield from` in it, so that its variants show")
    if not isinstance(result, (tuple, list)) or not PAIR <= len(result) <= 2 * PAIR or not callable(result[0]):
        kind = "dict" if isinstance(result, Mapping) else type(result).__name__
        raise Refusal(f"{request.function}() must return (model, inputs), with the inputs as a dict, not this {kind}")
    optimizer, clip = (*result[PAIR:], None, None)[:PAIR]
    if not (optimizer is None or hasattr(optimizer, "param_groups")) or not (clip is None or callable(clip)):
        raise Refusal(
            f"{request.function}() must return (model, inputs), and after them only an optimizer and a function that "
            "clips its parameters' gradients"
        )
    return [result[0], result[1], optimizer, clip]


def list_variants(request: Request) -> Reply:
    """The variants that come before a failure still count."""
    names: list[str] = []
    read: set[str] = set()
    reply: Reply = {"variants": names}

    def collect() -> None:
        names.clear()
        seed_everything(request.seed)
        for name, _ in variants_of(source()):
            names.append(name)

    with noting_reads(read):
        source = find_function(request)
        try:
            with blaming(f"{request.function}() raised"):
                with_retries(f"what {request.function}() needs", collect)
        except Refusal as refusal:
            if not names:
                raise
            reply["then"] = f"after the variant '{names[-1]}', {refusal}"
    if not names:
        raise Refusal(f"{request.function}() yields nothing")
    return {**reply, "read": sorted(read)}
