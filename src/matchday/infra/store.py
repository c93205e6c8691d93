"""Where fields and evidence bundles live: a local folder or an object store. Calls block."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.fs


class Store:
    def __init__(self, location: str) -> None:
        self._location = location.rstrip("/")
        self._files, self._root = pyarrow.fs.FileSystem.from_uri(self._location)
        self._is_local = isinstance(self._files, pyarrow.fs.LocalFileSystem)

    def address(self, name: str) -> str:
        return f"{self._root}/{name}"

    def read(self, name: str) -> pa.Buffer:
        """Local files are mapped, so every process on a machine shares one copy."""
        open_file = pa.memory_map if self._is_local else self._files.open_input_file
        with open_file(self.address(name)) as file:
            return file.read_buffer()

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """On leaving, the file is whole and durable under its name. Until then it is absent."""
        draft = f"{self.address(name)}.{uuid.uuid4().hex}.draft"
        if self._is_local:
            Path(draft).parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._files.open_output_stream(draft, compression=None) as file:
                yield file
            self._flush(Path(draft))
            self._files.move(draft, self.address(name))
        finally:
            if self._files.get_file_info(draft).is_file:
                self._files.delete_file(draft)
        # The file's folders may be new, and so may the store's own.
        self._flush(*Path(draft).parents[: name.count("/") + 2])

    def _flush(self, *paths: Path) -> None:
        for path in paths if self._is_local else ():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
