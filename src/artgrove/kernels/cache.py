"""Compiled code on disk. Whatever is wrong with a file or its folder costs only a recompile.

Numba's own cache trusts its files, and two processes can give one file name to two signatures.
Here each signature has a file of its own, with a checksum, in the folder that Numba would choose.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_IMPORT = re.compile(r"^from (artgrove[\w.]*) import ([\w, ]*)", re.MULTILINE)
_SOURCES = Path(__file__).parents[2]
_CHECKSUM_BYTES = 32


@cache
def _source_digest(module: str) -> str:
    """Hash a module together with every module of ours that it imports."""
    path = _SOURCES / f"{module.replace('.', '/')}.py"
    source = path.read_text("utf-8") if path.is_file() else ""
    modules = []
    for owner, names in _IMPORT.findall(source):
        modules += [owner, *(f"{owner}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))]
    return hashlib.sha256((source + "".join(map(_source_digest, modules))).encode()).hexdigest()


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


class Cache(NullCache):
    """Of one function. It looks for its folder only when the function is first called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Now, as the files may be replaced while this code runs.
        self._sources = [*map(_source_digest, (function.__module__, "artgrove.kernels.compiler"))]

    @cached_property
    def _numba(self) -> Any:
        with suppress(RuntimeError, OSError):  # nowhere to write
            found = CompileResultCacheImpl(self._function)
            self._stamp = found.locator.get_source_stamp()  # stands for sources that are packed
            return found
        return None

    def path(self, signature: Any) -> Path | None:
        """The file for this signature, or None if no folder can be written."""
        if self._numba is None:
            return None
        module, name = self._function.__module__, self._function.__name__
        sources = self._sources, self._stamp
        versions = sys.implementation.cache_tag, numba.__version__, llvm.llvm_version_info
        settings = bool(numba.config.BOUNDSCHECK), int(numba.config.OPT)
        processor = cpu_target.target_context.codegen().magic_tuple()
        kind = type(self).__name__  # one function may be both a kernel and a routine
        key = f"{kind} {sources} {versions} {settings} {processor} {[*map(str, signature)]}"
        stem = f"{module.rpartition('.')[2]}.{name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
        return Path(self._numba.locator.get_cache_path(), f"{stem}.nbc")

    def _read(self, signature: Any) -> bytes | None:
        """What is saved for this signature, if it is whole."""
        with suppress(OSError):
            if path := self.path(signature):
                content = path.read_bytes()
                checksum, saved = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                return saved if checksum == _checksum(path, saved) else None
        return None

    def holds(self, signature: Any) -> bool:
        return self._read(signature) is not None

    def load_overload(self, signature: Any, context: Any) -> Any:
        saved = self._read(signature)
        return saved and self.rebuild(context, pickle.loads(saved))

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            path = self.path(signature)
            if path and self._numba.check_cachable(result):
                saved = dumps(self.reduce(result))
                path.unlink(missing_ok=True)  # it may be another user's
                path.write_bytes(_checksum(path, saved) + saved)

    def reduce(self, result: Any) -> Any:
        module = result.library._final_module
        symbols = [one.name for one in module.functions if one.is_declaration]
        symbols += [one.name for one in module.global_variables if one.is_declaration]
        outside = [name for name in symbols if not name.startswith("llvm.")]
        return outside, self._numba.reduce(result._replace(type_annotation=None))

    def rebuild(self, context: Any, saved: Any) -> Any:
        outside, reduced = saved
        rtsys.initialize(context)
        # Numba's registries import SciPy. Finished code needs them only for a symbol they define.
        if not all(map(llvm.address_of_symbol, outside)):
            context.refresh()
        return self._numba.rebuild(context, reduced)
