"""Text, JSON and numbers as people save them."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_TEXT_BYTES

from .blame import blaming

ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "."})
# Thousands are set apart only where a different decimal mark follows, or by a mark that is never a decimal one.
GROUPED = re.compile(r"[-+−]?\d{1,3}([,.](?=\d{3}[,.]\d)|['’ \u00a0\u202f])\d{3}(?!\1)(?:[,.]\d+)?")


def read_bytes(path: str | Path) -> bytes:
    with blaming(path):
        size = Path(path).stat().st_size
        if size > MAX_TEXT_BYTES:
            raise InputError(f"{size // 2**20} MiB is over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
        if not size:
            raise InputError("the file is empty")
        return Path(path).read_bytes()


def read_text(path: str | Path) -> str:
    match = from_bytes(read_bytes(path), cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError("not a text file; save it as UTF-8 text", path)
    if not text.strip():
        raise InputError("the file is empty", path)
    return text


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(read_text(path), object_pairs_hook=lambda pairs: _without_repeats(path, pairs))
    except json.JSONDecodeError as error:
        raise InputError(f"damaged or truncated JSON at line {error.lineno}: {error.msg}", path) from error
    except RecursionError as error:
        raise InputError("the JSON is nested too deeply", path) from error


def _without_repeats(path: str | Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries and entries[key] != value:
            raise InputError(f"the key {key!r} is given twice, with different values", path)
        entries[key] = value
    return entries


def lower_keys(content: Any) -> Any:
    """JSON with every key in lower case, for formats whose keys are all fixed words."""
    if isinstance(content, dict):
        return {key.strip().lower(): lower_keys(value) for key, value in content.items()}
    if isinstance(content, list) and content and isinstance(content[0], dict):
        return [lower_keys(item) for item in content]
    return content


def json_bytes(content: Any) -> bytes:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def number(value: str | float | None) -> float:
    """NaN for a blank. A lone comma is a decimal comma."""
    if value is None:
        return math.nan
    try:
        result = float(value)
    except TypeError:
        raise InputError(f"{str(value)[:40]!r} is not a number") from None
    except ValueError:
        result = _local_number(str(value).strip())
    if math.isinf(result):
        raise InputError(f"{value!r} is not a finite number")
    return result


def _local_number(text: str) -> float:
    if text.lower() in BLANKS:
        return math.nan
    grouped = GROUPED.fullmatch(text)
    try:
        return float((text.replace(grouped[1], "") if grouped else text).replace(",", ".").replace("−", "-"))
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a number") from None


def is_number(text: str) -> bool:
    try:
        return "_" not in text and not math.isnan(number(text))
    except InputError:
        return False


def pair(line: str) -> tuple[float, float]:
    """The two numbers on a line."""
    cells = re.split(r",?\s+|;\s*", line.strip())
    cells = cells if len(cells) > 1 else line.split(",")
    if len(cells) != 2:
        raise InputError(f"{line.strip()[:40]!r} is not two numbers")
    return number(cells[0]), number(cells[1])


def digits(value: float) -> str:
    """Twelve significant digits: exact to any purpose, and free of binary noise such as 0.30000000000000004."""
    return f"{value + 0.0:.12g}"


def folded(name: str) -> str:
    """A name without the differences that people do not mean: case, Unicode form, and space or underscore."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def listed(names: Iterable[object], most: int = 4) -> str:
    """The first few, for a message."""
    every = [str(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
