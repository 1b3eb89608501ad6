import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.errors import InputError
from botwell.inputs.text import read_text


@settings(derandomize=True, deadline=None)
@given(st.text("ab ,\né–’Ü€×你П😀"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_read_exactly(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "unicode.txt"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize("text", ["é", "€", "“x”", "Zoë;A–", "£5 × 3 ±½ °C", "ÀÉÎÕÜ çà"])
def test_short_windows_text(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a") == text


def test_line_ends(tmp_path):
    (tmp_path / "a").write_bytes(b"a\r\nb\rc\n")
    assert read_text(tmp_path / "a") == "a\nb\nc\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "does not exist"),
        (".", "folder"),
        ("binary", "not text"),
        ("long", "larger than the limit"),
    ],
)
def test_unusable_files(tmp_path, name, message):
    (tmp_path / "binary").write_bytes(b"\x89PNG\0\0")
    (tmp_path / "long").write_bytes(b"x" * 11)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / name, limit=10)
