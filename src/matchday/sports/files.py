"""Users' files as bytes or text, within a size limit."""

import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from matchday.engine.errors import Invalid, MatchdayError, NotFound, TooLarge

MEGABYTE = 1_000_000
# The first that fits is taken. A few names cannot tell code pages apart, so there is only one.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path | str, max_megabytes: int) -> bytes:
    limit = max_megabytes * MEGABYTE
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)  # A pipe has no size to ask for.
    except FileNotFoundError:
        raise NotFound("file_not_found", f"There is no file {path}.") from None
    except OSError as error:
        raise Invalid("file_unreadable", f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise TooLarge("file_too_large", f"{path} is over the limit of {max_megabytes} MB.")
    if not content:
        raise Invalid("file_empty", f"{path} is empty.")
    return content


def decode(content: bytes, source: Path | str) -> str:
    # The library's own favourite is whichever looks most like prose, and users' names do not.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise Invalid("file_not_text", f"{source} is not a text file. Save it as UTF-8.")
    return str(text)


@contextmanager
def uploaded(**contents: bytes) -> Iterator[list[Path]]:
    """Uploads as files, for readers that take paths. A refusal names each by its keyword alone."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in contents.items():
            Path(folder, name).write_bytes(content)
        try:
            yield [Path(folder, name) for name in contents]
        except MatchdayError as error:
            raise type(error)(error.code, error.detail.replace(f"{folder}/", "")) from None


def explain(error: Exception) -> str:
    """Put a decoder's complaint in a file's terms, ready to end a sentence."""
    cause = re.sub(r"`str` matching regex '.*'", "some text, on one line", str(error))
    return cause.replace("`$.", "`").removesuffix(".")


def read_text(path: Path | str, max_megabytes: int) -> str:
    return decode(read_bytes(path, max_megabytes), path)
