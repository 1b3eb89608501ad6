"""Images and PDFs, from paths and data URLs. They are measured here, and nothing is ever fetched."""

import base64
import hashlib
import io
import json
import logging
import mimetypes
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from botwell.datasets.rows import as_list, as_text, first_of, unpacked
from botwell.datasets.text import MEGABYTE, read_text
from botwell.errors import InputError
from botwell.record import Attachment
from botwell.record.messages import PDF
from botwell.wording import excerpt

# These are what the strictest of the large vendors takes. Its 32 MB a request must hold the files in base64.
MAX_BYTES = 20 * MEGABYTE  # of one file, and of all those of one prompt
MAX_SIDE = 8_000  # pixels
MAX_PAGES = 100  # of one PDF, and of one prompt, where an image counts as a page
THUMBNAIL_SIDE = 800

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
# This is a data URL, or an image or a PDF in bare base64, as Ollama and Anthropic take it.
_DATA = re.compile(
    r"data:[\w/+.;=-]{0,200};base64,[\w+/=%-]*+|\b(?:iVBOR|R0lGOD|UklGR|JVBER)[\w+/=]{30,}+|/9j/[\w+/=]{30,}+"
)
_REMOTE = re.compile(r"(?!file:///)(?:[a-z][a-z0-9+.-]+:)?//|\\\\|www\.", re.IGNORECASE)
_BETWEEN_DATA = re.compile(r"[\s,;|]{1,9}(?=data:)")
_BETWEEN_PATHS = re.compile(r"(?:(?<=\.\w{3})|(?<=\.\w{4})) *[,;|]|\n")


def sources_in(cell: Any) -> list[str]:
    """Returns the paths, addresses and data URLs in a list, or in a text that sets them apart."""
    value = unpacked(cell)
    if isinstance(value, str):
        value = (_BETWEEN_DATA if _DATA.match(value.strip()) else _BETWEEN_PATHS).split(value)
    sources = (
        as_text(first_of(item, "bytes", "path", "url", "src") or item).strip() for item in as_list(value)
    )
    return list(filter(None, sources))


def is_remote(source: str) -> bool:
    return bool(_REMOTE.match(source))


def names_local_file(source: str, folder: Path) -> bool:
    """Tells whether a text is meant as a file. A column called `image` may as well name a container's."""
    if is_remote(source):
        return False
    path = _path(source, folder)
    kind = mimetypes.guess_type(f"file{path.suffix}", strict=False)[0] or ""
    return bool(_DATA.match(source)) or kind.startswith(("image", "audio", "video", PDF)) or _is_file(path)


def unread_file(source: str) -> Attachment:
    """Stands for a file until `AttachmentReader` reads it. Its name is its path or its data URL."""
    return Attachment("", "", source)


def short_name(source: str) -> str:
    if not _DATA.match(source):
        return _path(source, Path()).name
    suffix = ".pdf" if source.rpartition(",")[2].startswith("JVBER") else ""  # Vendors ask for a PDF's name.
    return f"data-{hashlib.sha256(source.encode()).hexdigest()[:8]}{suffix}"


def without_data(value: Any) -> Any:
    """Puts a name in the place of each file's bytes."""
    return json.loads(_DATA.sub(lambda data: short_name(data[0]), json.dumps(value)))


class AttachmentReader:
    """Reads each file once, and keeps only its path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._found: dict[Path | str, Attachment] = {}

    def read(self, source: str, *, anywhere: bool) -> Attachment:
        """Reads a path or a data URL. With `anywhere`, the file may lie outside the folder."""
        try:
            key = source if _DATA.match(source) else self._allowed_path(source, anywhere)
            if key not in self._found:
                measured = _measured(key if isinstance(key, Path) else _decoded(key))
                self._found[key] = replace(measured, name=short_name(source))
        except InputError as error:
            raise InputError(f"{excerpt(source)} {error}") from None
        return self._found[key]

    def _allowed_path(self, source: str, anywhere: bool) -> Path:
        if is_remote(source):
            raise InputError(
                "is a remote address, and nothing is fetched. Save the file beside the prompts, and give its path."
            )
        if not _is_file(path := _path(source, self._folder)):
            raise InputError(f"is no file. Paths start from {self._folder}, the folder of the prompts.")
        if not (anywhere or path.resolve().is_relative_to(self._folder)):
            raise InputError(
                f"lies outside {self._folder}, the folder of the prompts, so it is not sent unasked. "
                "Move it there, or give it in a column that --attach names."
            )
        return path.resolve()


def text_of_file(name: str, folder: Path) -> str:
    """Reads a file that a cell names, which must lie in the folder of the prompts."""
    if not _is_file(path := _path(name, folder)) or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{excerpt(name)} is no file in the folder of the prompts. Put it there.")
    if any(part.startswith(".") for part in path.resolve().relative_to(folder.resolve()).parts):
        raise InputError(f"{excerpt(name)} is hidden, and may hold keys, so it is not sent. Rename it.")
    return read_text(path, MEGABYTE).strip()


def require_few(attachments: Sequence[Attachment]) -> None:
    """Applies the limits on one prompt, all of which goes in one request."""
    pages = sum(file.pages or 1 for file in attachments)
    if pages > MAX_PAGES or sum(_size(file.source) for file in attachments) > MAX_BYTES:
        raise InputError(
            f"its attachments pass the limit of {MAX_PAGES} images and pages, or of {MAX_BYTES // MEGABYTE} MB. "
            "Use fewer or smaller ones."
        )


def thumbnail(attachment: Attachment) -> bytes | None:
    """Scales an image down for the page, as a JPEG or a transparent PNG. A PDF or a lost file gives None."""
    from PIL import Image, ImageOps

    try:
        image = Image.open(io.BytesIO(attachment.read()), formats=_IMAGE_FORMATS)
        image.draft("RGB", (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        small = ImageOps.exif_transpose(image)
        if small.mode == "I;16":  # A conversion would clip it to white.
            small = small.point(lambda value: value / 256)
        small = small.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.info.clear()
    saved = io.BytesIO()
    if small.getchannel("A").getextrema() == (255, 255):
        small.convert("RGB").save(saved, "JPEG", quality=80)
    else:
        small.save(saved, "PNG")
    return saved.getvalue()


def _path(source: str, folder: Path) -> Path:
    typed = unquote(source.removeprefix("file://")) if source.startswith("file://") else source
    typed = typed.strip('"').replace("\\", "/")  # Windows copies a path so.
    return Path.home() / typed[2:] if typed.startswith("~/") else folder / typed


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # Path.is_file raises for a name that is too long.


def _size(source: Path | bytes | None) -> int:
    return source.stat().st_size if isinstance(source, Path) else len(source or b"")


def _decoded(source: str) -> bytes:
    try:
        return base64.b64decode(unquote(source.rpartition(",")[2]) + "==", altchars=b"-_")
    except ValueError:
        raise InputError("is not valid base64. It may have been cut short, as a spreadsheet does.") from None


def _measured(source: Path | bytes) -> Attachment:
    if _size(source) > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES // MEGABYTE} MB. Make it smaller.")
    try:
        content = source.read_bytes() if isinstance(source, Path) else source
        is_pdf = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")
        with warnings.catch_warnings(action="ignore"):
            return _pdf(content, source) if is_pdf else _image(content, source)
    except InputError:
        raise
    except Exception:  # A damaged file fails deep in Pillow or pypdf, each time in another way.
        raise InputError(
            "is not a PNG, JPEG, WebP, GIF or PDF by its content, or is damaged, encrypted or cannot be opened. "
            "Save it again."
        ) from None


def _image(content: bytes, source: Path | bytes) -> Attachment:
    from PIL import ExifTags, Image, ImageOps

    image: Image.Image = Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS)
    if max(image.size) > MAX_SIDE:
        raise InputError(f"is wider or taller than the limit of {MAX_SIDE:,} pixels. Scale it down.")
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    # A photo is turned as its camera noted, since vendors ignore that note.
    if image.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
        image = ImageOps.exif_transpose(image)
        image.save(saved := io.BytesIO(), kind, quality=92)
        source = content = saved.getvalue()
    found = Attachment(hashlib.sha256(content).hexdigest(), Image.MIME[kind], "", *image.size, source=source)
    image.draft(None, (1, 1))
    image.load()  # Only this finds that its end is missing.
    return found


def _pdf(content: bytes, source: Path | bytes) -> Attachment:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It remarks on every flaw that it reads past.
    reader = pypdf.PdfReader(io.BytesIO(content))
    if reader.is_encrypted:
        raise InputError("is encrypted, so models cannot read it. Save a copy without the protection.")
    if not 0 < (pages := len(reader.pages)) <= MAX_PAGES:
        raise InputError(f"has {pages:,} pages, which is none or over the limit of {MAX_PAGES}. Split it.")
    text_bytes = sum(len(page.extract_text().encode(errors="replace")) for page in reader.pages)
    return Attachment(
        hashlib.sha256(content).hexdigest(), PDF, pages=pages, text_bytes=text_bytes, source=source
    )
