"""The file: an .npz that holds a versioned JSON header and plain arrays."""

import io
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._formats import VERSION, check_version
from .._network.arrays import Array

FORMAT = "sklearn_bp"

# We do not compress, but a file that someone else has is let swell this much.
_MAX_SWELLING, _ALWAYS_SMALL = 20, 2**22


def write_archive(path: Path, document: Any, arrays: dict[str, Array]) -> None:
    """Write beside `path`, and move into place only when complete."""
    text = json.dumps({"format": FORMAT, "version": VERSION, "model": document})
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    path = path.resolve()  # write through a link, not over it
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to '{path}': its folder does not exist.")
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            old = path.stat()
            for user in (-1, old.st_uid):  # anyone may keep a group of their own
                with suppress(OSError, AttributeError):
                    os.chown(temporary, user, old.st_gid)
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def read_archive(file: BinaryIO) -> Iterator[tuple[Any, int, Callable[[str], Array]]]:
    """Yield the model's document, its version, and a function to read each array once."""
    if not zipfile.is_zipfile(file):
        raise ValueError("it is not an .npz file, or it is truncated.")
    with zipfile.ZipFile(file) as archive:
        unread = {member.filename: member.file_size for member in archive.infolist()}
        if "header.npy" not in unread:
            raise ValueError("it was not written by save_model.")
        allowed = max(_MAX_SWELLING * os.fstat(file.fileno()).st_size, _ALWAYS_SMALL)
        if sum(unread.values()) > allowed:
            raise ValueError(
                f"it is oversized: it unpacks to {sum(unread.values()):,} bytes."
            )

        def take(name: str) -> Array:
            size = unread.pop(f"{name}.npy", None)
            if size is None:
                raise ValueError(f"the array {name!r} is missing.")
            # Read whole before it is parsed, so that its checksum is tested first.
            with archive.open(f"{name}.npy") as member:
                content = io.BytesIO(member.read(size + 1))
            return np.asarray(np.lib.format.read_array(content, allow_pickle=False))

        header = json.loads(take("header").tobytes())
        if header.get("format") != FORMAT:
            raise ValueError("it was not written by save_model.")
        check_version(header["version"])
        yield header["model"], header["version"], take
        if unread:
            raise ValueError(f"it holds {min(unread)!r}, which is no part of the model.")
