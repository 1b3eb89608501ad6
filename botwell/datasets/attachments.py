"""Images and PDFs, from paths and data URLs. They are measured here, and nothing is ever fetched."""

import base64
import hashlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from botwell.datasets.rows import as_text, first_of, unpacked
from botwell.datasets.text import MEGABYTE, read_past, read_text
from botwell.errors import InputError
from botwell.record import Attachment
from botwell.record.messages import PDF
from botwell.wording import excerpt

# What the strictest of the large vendors takes. Its 32 MB a request must hold the files in base64, and the text.
MAX_BYTES = 20 * MEGABYTE  # of one file, and of all those of one prompt
MAX_SIDE = 8_000  # pixels
MAX_PAGES = 100  # of one PDF, and of one prompt, where an image counts as a page
THUMBNAIL_SIDE = 800

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"(?:\xef\xbb\xbf)?\s*%PDF-",
}
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
# A data URL, or one of the signatures in bare base64, as Ollama takes it.
_DATA = re.compile(r"data:[^,]{0,200},|(?=(?:iVBOR|/9j/|R0lGOD|UklGR|JVBER)[\w+/\s]{30})", re.IGNORECASE)
_BYTES = re.compile(
    r"data:[\w/+.;=-]{0,200};base64,[\w+/=%-]++|^(?:iVBOR|/9j/|R0lGOD|UklGR|JVBER)[\w+/=\s]{30,}+"
)
_REMOTE = re.compile(r"(?!file:///)(?:[a-z][a-z0-9+.-]+:)?//|\\\\|www\.", re.IGNORECASE)
_SUFFIX = r"\.(?:png|jpe?g|gif|webp|pdf|bmp|tiff?|heic|avif|svg)"
_PATH = re.compile(rf".*{_SUFFIX}", re.IGNORECASE | re.DOTALL)
_NEXT_PATH = re.compile(rf"({_SUFFIX}) *[,;|]|\n", re.IGNORECASE)
_NEXT_DATA = re.compile(r"[\s,;|]{1,9}(?=data:)")

# Makes an attachment of a path or a data URL, given its place and whether it may lie outside the folder.
Attach = Callable[[str, str, bool], Attachment]


def sources_in(cell: Any) -> list[str]:
    """Returns the paths, addresses and data URLs in a list, or in a text that sets them apart."""
    value = unpacked(cell)
    if isinstance(value, list):
        return [text for item in value if (text := _source(item))]
    text = _source(value)
    marked = _NEXT_DATA.sub("\0", text) if _DATA.match(text) else _NEXT_PATH.sub("\\1\0", text)
    return [part.strip() for part in marked.split("\0") if part.strip()]


def _source(value: Any) -> str:
    return as_text(first_of(value, "bytes", "path", "url", "src") or value or None).strip()


def is_remote(source: str) -> bool:
    return bool(_REMOTE.match(source))


def is_local(source: str, folder: Path) -> bool:
    """Tells whether it is meant as a file. A column called `image` may as well name a container's."""
    if is_remote(source):
        return False
    return bool(_DATA.match(source) or _PATH.fullmatch(source)) or _is_file(_path(source, folder))


def by_name(source: str, _place: str = "", _anywhere: bool = False) -> Attachment:
    """Leaves the file unread, which is enough to tell what an answer was for."""
    if _DATA.match(source):
        # Vendors ask for a PDF's name.
        suffix = ".pdf" if source.rpartition(",")[2].startswith("JVBER") else ""
        return Attachment("", "", f"data-{hashlib.sha256(source.encode()).hexdigest()[:8]}{suffix}")
    return Attachment("", "", _path(source, Path()).name)


def without_data(value: Any) -> Any:
    """Puts a name in the place of each file's bytes."""
    if isinstance(value, dict):
        return {key: without_data(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_data(inner) for inner in value]
    if isinstance(value, str) and ("data:" in value or _DATA.match(value)):
        return _BYTES.sub(lambda data: by_name(data[0]).name, value)
    return value


class AttachmentReader:
    """Reads each file once, and keeps only its path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._found: dict[Path | str, Attachment] = {}

    def __call__(self, source: str, place: str, anywhere: bool) -> Attachment:
        if is_remote(source):
            raise InputError(
                f"{place}: {excerpt(source)} is a remote address, and nothing is fetched. "
                "Save the file beside the prompts, and give its path."
            )
        is_data = bool(_DATA.match(source))
        try:
            key = source if is_data else self._allowed(source, anywhere)
            if key not in self._found:
                kept = _decoded(key) if isinstance(key, str) else key
                self._found[key] = _measured(kept, by_name(source).name)
        except InputError as error:
            what = "the data URL" if is_data else repr(source[:200])
            raise InputError(f"{place}: {what} {error}") from None
        return self._found[key]

    def _allowed(self, source: str, anywhere: bool) -> Path:
        try:
            path = _path(source, self._folder).resolve()
        except (OSError, ValueError, RuntimeError):
            raise InputError("is no path of a file. Correct it.") from None
        if not anywhere and not path.is_relative_to(self._folder):
            raise InputError(
                f"lies outside {self._folder}, the folder of the prompts, so it is not sent unasked. "
                "Move it there, or give it in a column that --attach names."
            )
        if not _is_file(path):
            raise InputError(f"is no file. Paths start from {self._folder}, the folder of the prompts.")
        return path


def text_of_file(name: str, folder: Path, place: str) -> str:
    """Reads a file that a cell names, which must lie in the folder of the prompts."""
    if not _is_file(path := _path(name, folder)) or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{place}: {excerpt(name)} is no file in the folder of the prompts. Put it there.")
    if any(part.startswith(".") for part in path.resolve().relative_to(folder.resolve()).parts):
        raise InputError(
            f"{place}: {excerpt(name)} is hidden, and may hold keys, so it is not sent. Rename it."
        )
    return read_text(path, MEGABYTE).strip()


def require_few(attachments: Sequence[Attachment], place: str) -> None:
    """The limits are on one prompt, all of which goes in one request."""
    if sum(file.pages or 1 for file in attachments) > MAX_PAGES:
        raise InputError(f"{place} has more than the limit of {MAX_PAGES} images and pages. Split it.")
    if sum(_size(file.source) for file in attachments) > MAX_BYTES:
        raise InputError(
            f"{place} has more than the limit of {MAX_BYTES // MEGABYTE} MB of attachments. Make them smaller."
        )


def thumbnail(attachment: Attachment) -> bytes | None:
    """Scales an image down for the page, as a JPEG or a transparent PNG. A PDF or a lost file gives None."""
    from PIL import Image, ImageOps

    if not attachment.is_image:
        return None
    try:
        with Image.open(io.BytesIO(attachment.read()), formats=_IMAGE_FORMATS) as image:
            image.draft("RGB", (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            small = ImageOps.exif_transpose(image) or image
            if small.mode == "I;16":  # which a conversion would clip to white
                small = small.point(lambda value: value / 256)
            small = small.convert("RGBA" if small.has_transparency_data else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.info.clear()
    saved = io.BytesIO()
    if small.mode == "RGBA" and small.getchannel("A").getextrema() != (255, 255):
        small.save(saved, "PNG")
    else:
        small.convert("RGB").save(saved, "JPEG", quality=80)
    return saved.getvalue()


def _path(source: str, folder: Path) -> Path:
    typed = unquote(source.removeprefix("file://")) if source.startswith("file://") else source
    typed = typed.strip('"').replace("\\", "/")  # as Windows copies a path
    return Path.home() / typed[2:] if typed.startswith("~/") else folder / typed


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name that is too long
        return False


def _size(source: Path | bytes | None) -> int:
    return source.stat().st_size if isinstance(source, Path) else len(source or b"")


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_past(file, MAX_BYTES)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None


def _decoded(source: str) -> bytes:
    try:
        return base64.b64decode(unquote(source.rpartition(",")[2]) + "==", altchars=b"-_")
    except ValueError:
        raise InputError("is not valid base64. It may have been cut short, as a spreadsheet does.") from None


def _measured(source: Path | bytes, name: str) -> Attachment:
    content = _content(source) if isinstance(source, Path) else source
    if len(content) > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES // MEGABYTE} MB. Make it smaller.")
    media_type = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, content)), None)
    if media_type is None:
        raise InputError("is not a PNG, JPEG, WebP, GIF or PDF, by its content. Save it as one of these.")
    try:
        with warnings.catch_warnings(action="ignore"):
            if media_type != PDF and (upright := _upright(content)):
                source = content = upright
            sizes = _pdf_sizes(content) if media_type == PDF else _image_sizes(content)
    except InputError:
        raise
    except Exception:  # a damaged file fails deep in Pillow or pypdf, each time in another way
        raise InputError("is damaged, or cut short. Save it again.") from None
    return Attachment(hashlib.sha256(content).hexdigest(), media_type, name, **sizes, source=source)


def _upright(content: bytes) -> bytes | None:
    """Turns a photo as its camera noted, since vendors ignore that note. Returns None where there is none."""
    from PIL import ExifTags, Image, ImageOps

    with (
        suppress(Image.DecompressionBombError),
        Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as image,
    ):
        if max(image.size) <= MAX_SIDE and image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
            saved = io.BytesIO()
            ImageOps.exif_transpose(image).save(
                saved, "JPEG" if image.format == "MPO" else image.format, quality=92
            )
            return saved.getvalue()
    return None


def _image_sizes(content: bytes) -> dict[str, int]:
    from PIL import Image

    too_large = InputError(f"is wider or taller than the limit of {MAX_SIDE:,} pixels. Scale it down.")
    try:
        image = Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    with image:
        width, height = image.size
        if max(width, height) > MAX_SIDE:
            raise too_large
        image.draft(None, (1, 1))
        image.load()  # only this finds that its end is missing
    return {"width": width, "height": height}


def _pdf_sizes(content: bytes) -> dict[str, int]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it remarks on every flaw that it reads past
    locked = InputError("is encrypted, so models cannot read it. Save a copy without the protection.")
    try:
        reader = pypdf.PdfReader(io.BytesIO(content))
    except pypdf.errors.DependencyError:  # for its cipher
        raise locked from None
    if reader.is_encrypted:
        raise locked
    if not reader.pages:
        raise InputError("has no pages. Save it again.")
    if len(reader.pages) > MAX_PAGES:
        raise InputError(f"has {len(reader.pages):,} pages, over the limit of {MAX_PAGES}. Split it.")
    text_bytes = sum(len(page.extract_text().encode(errors="replace")) for page in reader.pages)
    return {"pages": len(reader.pages), "text_bytes": text_bytes}
