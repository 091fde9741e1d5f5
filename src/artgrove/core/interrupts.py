"""Keep Ctrl-C, or any other failure, from leaving a model half taught.

Before an update, the attributes of each part of the model are saved, but not the contents of its
arrays. A part that overwrites an array names it in `overwritten`, to have it copied. If it is too
large for that, the part adds a step to the `undo_log`.
"""

from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from copy import deepcopy
from functools import cache
from typing import Any, NoReturn, TypeVar

from artgrove.encoding.record import Record

Model = TypeVar("Model")
Result = TypeVar("Result")
# The steps of each part, by its `id`. None marks that it has gone on in a copy, and needs no more.
UndoLog = dict[int, list[Callable[[], None] | None]]

undo_log: ContextVar[UndoLog | None] = ContextVar("undo_log", default=None)


def all_or_nothing(model: Model, update: Callable[[], Any]) -> Model:
    """Call `update`, and put the model back as it was if that fails.

    Python raises KeyboardInterrupt at calls and in loops, but not as a function returns. So the
    caller must return this result at once. A `with` block would end in one more call.
    """
    saved: list[tuple[Any, dict[str, Any]]] = []
    log: UndoLog = {}
    _save([model], saved)
    context = copy_context()
    context.run(undo_log.set, log)
    try:
        context.run(update)
        return model
    except BaseException as error:
        for steps in log.values():
            for undo in filter(None, reversed(steps)):
                undo()
        for part, attributes in saved:
            part.__dict__ = attributes
            if isinstance(part, Record):
                part.forget_derived()
        raise_plainly(error)


def interruptibly(work: Callable[..., Result], *given: Any) -> Result:
    """For work before an update, which changes nothing but may run kernels."""
    try:
        return work(*given)
    except SystemError as error:
        raise_plainly(error)


def raise_plainly(error: BaseException) -> NoReturn:
    """Numba reports Ctrl-C as the cause of a SystemError."""
    cause = error
    while isinstance(cause, SystemError) and cause.__cause__:
        cause = cause.__cause__
    if isinstance(cause, KeyboardInterrupt):
        raise cause from None
    raise error


def _save(values: Iterable[Any], saved: list[tuple[Any, dict[str, Any]]]) -> None:
    for value in values:
        if type(value) is list:
            _save(value, saved)
        elif _is_mutable_dataclass(value.__class__):
            attributes = vars(value).copy()
            _save(attributes.values(), saved)
            for name in getattr(value, "overwritten", ()):
                attributes[name] = deepcopy(attributes[name])
            saved.append((value, attributes))


@cache
def _is_mutable_dataclass(kind: type) -> bool:
    options = getattr(kind, "__dataclass_params__", None)
    return options is not None and not options.frozen
