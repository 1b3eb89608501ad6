"""Where the files that ship with the tool are."""

from pathlib import Path


def builtin_folder() -> Path:
    """The folder with domains/ and models.json: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "builtin"
    return packaged if packaged.is_dir() else package.parent
