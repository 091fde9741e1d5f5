"""Who may open a file that is written: nobody who may not read what it was made from."""

import os
import stat
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

POSIX = os.name == "posix"
_READ, _READ_WRITE, _SEARCH = 4, 6, 1
# Linux stores an access control list as a header, then entries of a tag, its bits and an id.
_ACL, _HEADER, _ENTRY = "system.posix_acl_access", 4, struct.Struct("<HHI")
_USER, _OWN_GROUP, _GROUP, _MASK, _OTHERS = 2, 4, 8, 16, 32


class Access(NamedTuple):
    """Who may read and write a file, or reach the files in a folder."""

    owner: int
    members: frozenset[tuple[int, int]]  # whom `group` is for: one group, or those in an ACL
    group: int  # permission bits, from 0 to 7
    everyone: int


_inputs: ContextVar[Mapping[Path, Access]] = ContextVar("inputs")


@contextmanager
def separate_limits() -> Iterator[None]:
    """For one command, whose inputs say nothing about another's outputs."""
    token = _inputs.set({})
    try:
        yield
    finally:
        _inputs.reset(token)


def limit_outputs_to(files: Iterable[Path]) -> None:
    """From now on, no file is written more open than these and their folders."""
    found = dict(_inputs.get({}))
    for file in files if POSIX else ():
        real = Path(os.path.realpath(file))  # `resolve` fails on a loop of links
        with suppress(OSError):  # which is for the reader to report
            if file.is_file() or real.is_fifo():  # a shell's pipe says nothing about its source
                found[real] = _access(file)
                for folder in reversed(real.parents):
                    found[folder] = found.get(folder) or _access(folder)
    _inputs.set(found)


def initial_mode(target: Path) -> int:
    """To create the draft of `target` with, before its group is known."""
    if target.exists():
        return 0o600
    everyone = _allowed(target, None) & 0o006
    return 0o600 | everyone << 3 | everyone


def set_permissions(draft: int, target: Path) -> None:
    """Give an open draft those of `target`, or of a new file, as far as the inputs allow."""
    if target.exists():
        _inherit(draft, target)
    elif more := _allowed(target, _access(draft)) & 0o060 & ~initial_mode(target):
        umask = os.umask(0o077)
        os.umask(umask)
        if not _acl(draft):  # a folder's default ACL takes the place of the umask
            more &= ~umask
        os.fchmod(draft, stat.S_IMODE(os.fstat(draft).st_mode) | more)


def closed_bits(target: Path, access: Access | None = None) -> int:
    """The bits that an existing file loses: all of its group's or others' if they may not read."""
    allowed = _allowed(target, access or _access(target))
    return (0 if allowed & 0o040 else 0o070) | (0 if allowed & 0o004 else 0o007)


def _inherit(draft: int, target: Path) -> None:
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    with suppress(OSError):  # only a member may give a file to a group
        os.fchown(draft, -1, old.st_gid)
    if os.fstat(draft).st_gid != old.st_gid:
        everyone = _access(target).everyone
        mode = mode & ~0o077 | everyone << 3 | everyone
    if acl := _acl(target):
        # Its mask and others are the mode's bits, which stay closed until the mode is set.
        entries = (
            _ENTRY.pack(tag, 0 if tag in (_MASK, _OTHERS) else bits, who)
            for tag, bits, who in _ENTRY.iter_unpack(acl[_HEADER:])
        )
        os.setxattr(draft, _ACL, acl[:_HEADER] + b"".join(entries))
    elif _acl(draft):
        os.removexattr(draft, _ACL)
    os.fchmod(draft, mode & ~closed_bits(target, _access(draft)))
    may_read = all(one.everyone & _READ or one.owner == old.st_uid for one in _limits(target))
    if may_read or target in _inputs.get({}):
        with suppress(OSError):  # only root may give a file to another user
            os.fchown(draft, old.st_uid, -1)


def _limits(target: Path) -> list[Access]:
    """A folder that holds the output too is closed to the same people for both."""
    shared = {target, *target.parents}
    return [access for path, access in _inputs.get({}).items() if path not in shared]


def _allowed(target: Path, output: Access | None) -> int:
    """The mode bits for group and others that every input has for the same people."""
    allowed = 0o077
    for one in _limits(target):
        same = output is not None and output.members <= one.members
        allowed &= (one.group if same else one.everyone) << 3 | one.everyone
    return allowed


def _access(file: Path | int) -> Access:
    status = os.stat(file)  # noqa: PTH116
    group, others, needed = status.st_mode >> 3 & 7, status.st_mode & 7, _READ
    if stat.S_ISDIR(status.st_mode):
        needed = _SEARCH
        group, others = (_READ_WRITE if bits & _SEARCH else 0 for bits in (group, others))
    entries = list(_ENTRY.iter_unpack(_acl(file)[_HEADER:])) or [(_OWN_GROUP, needed, 0)]
    granted = {
        (_GROUP, status.st_gid) if tag == _OWN_GROUP else (tag, who): bits & needed
        for tag, bits, who in entries
        if tag in (_USER, _OWN_GROUP, _GROUP)
    }
    members = frozenset(filter(granted.get, granted))
    return Access(status.st_uid, members, group, group & others if all(granted.values()) else 0)


def _acl(file: Path | int) -> bytes:
    try:
        return os.getxattr(file, _ACL)
    except (OSError, AttributeError):  # it has none, or this is not Linux
        return b""
