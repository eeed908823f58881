"""Finds the files of code that this process uses, so that a change to any of them invalidates cached results."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable


def program_of(command: Iterable[Any], folder: Any) -> str | None:
    """The file that a command starts: for a shell or an interpreter, the first one that it runs."""
    words = [os.fsdecode(word) for word in command]
    if words[1:2] == ["-c"] and os.path.basename(words[0]) in ("sh", "bash"):
        words = [word.strip("'\"") for word in " ".join(words[2:3]).split()] or words
    if any(word.endswith((".py", ".sh")) for word in words[1:2]):
        return os.path.join(os.fsdecode(folder or "."), words[1])
    return os.path.join(os.fsdecode(folder or "."), words[0]) if "/" in words[0] else shutil.which(words[0])


class LoadedCode:
    """Covers modules, shared libraries, and programs that it starts."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._waiting: list[str] = []
        self._report: Callable[[list[str]], None] | None = None
        self._needs_scan = True
        sys.addaudithook(self._on_event)

    def report_at_once(self, report: Callable[[list[str]], None]) -> None:
        """Calls `report` before new code runs, since that code may crash the process."""
        self._report = report

    def take_new(self) -> list[str]:
        if self._needs_scan:
            self._needs_scan = False
            self._add(getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
            mappings = (line.split(None, 5) for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines())
            self._add(fields[-1] for fields in mappings if "x" in fields[1])
        new, self._waiting = self._waiting, []
        return new

    def _add(self, paths: Iterable[object]) -> None:
        for path in paths:
            if isinstance(path, str) and path not in self._seen:
                self._seen.add(path)
                if os.path.isfile(path):
                    self._waiting.append(os.path.abspath(path))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            path = getattr(arguments[0], "co_filename", None)
        elif event == "import":
            path = arguments[1]  # set for extension modules only
        elif event == "ctypes.dlopen":
            path = arguments[0] and os.fsdecode(arguments[0])
        elif event == "subprocess.Popen":
            path = program_of(arguments[1] or [arguments[0]], arguments[2])
        elif event == "os.system":
            path = program_of(["sh", "-c", arguments[0]], None)
        else:
            return
        self._needs_scan = self._needs_scan or path not in self._seen or event == "import"
        self._add([path])
        if self._report and self._waiting:
            new, self._waiting = self._waiting, []
            self._report(new)
