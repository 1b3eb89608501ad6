"""Images and PDFs as they are read from columns and messages."""

import base64
import io
import json
from pathlib import Path

import pypdf
import pytest
from PIL import Image

from botwell.datasets.answers import questions_in, read_answers
from botwell.datasets.attachments import MAX_BYTES, MAX_PAGES, MAX_SIDE, THUMBNAIL_SIDE, thumbnail
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.errors import InputError
from tests.workbooks import save_csv

REMOTE = "http://127.0.0.1:9/a.png"


def image(size=(30, 20), kind="PNG", mode="RGB"):
    Image.new(mode, size).save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def pdf(pages=2, password=None):
    writer = pypdf.PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    if password:
        writer.encrypt(password)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def data_url(content, kind="image/png"):
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set/scans").mkdir(parents=True)
    for name, content in {"set/a.png": image(), "set/scans/b c.pdf": pdf(), "private.png": image()}.items():
        Path(name).write_bytes(content)


def read(cell, column="image", **options):
    save_csv(Path("set/p.csv"), [["prompt", column], ["Read it", cell]])
    return read_prompts(Path("set/p.csv"), **options)


def attached(*arguments, **options):
    return read(*arguments, **options).questions[0].attachments


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_known_by_its_content_and_measured(kind):
    Path("set/a.png").write_bytes(image(kind=kind))
    (found,) = attached("a.png")
    assert (found.media_type, found.width, found.height) == (f"image/{kind.lower()}", 30, 20)


@pytest.mark.parametrize(
    "cell",
    [
        "a.png; scans/b c.pdf",
        "./a.png\nscans\\b c.pdf",
        '["a.png", "scans/b c.pdf"]',
        pytest.param(f"{data_url(image())},{data_url(pdf(), 'application/pdf')}", id="data"),
    ],
)
def test_a_cell_may_hold_several_files(cell):
    assert [(each.read(), each.pages) for each in attached(cell, "Images")] == [(image(), 0), (pdf(), 2)]


def test_another_column_is_sent_only_by_name():
    assert [len(attached("a.png", "Scan", attach=names)) for names in ([], ["scan"])] == [0, 1]


def test_a_mistyped_column_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'scan'"):
        read("a.png", "scan", attach=["scans"])


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": data_url(image())}},
        {"type": "image", "source": {"type": "base64", "data": base64.b64encode(image()).decode()}},
        {"type": "file", "file": {"file_data": data_url(image())}},
    ],
)
def test_a_message_may_hold_a_file_whose_bytes_no_row_keeps(part):
    row = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Read it"}, part]}]}
    (question,) = prompts_from_rows([row], keep_rows=True).questions
    assert [each.read() for each in question.attachments] == [image()]
    assert "iVBOR" not in json.dumps(question.row)


def test_a_column_of_remote_addresses_is_refused():
    with pytest.raises(InputError, match="nothing is fetched"):
        prompts_from_rows([{"prompt": "What?", "image": "http://127.0.0.1/a.png"}])


def test_a_photo_is_sent_upright(tmp_path):
    notes = Image.Exif()
    notes[274] = 6  # the camera was on its side
    Image.new("RGB", (80, 40)).save(tmp_path / "a.jpg", exif=notes)
    (tmp_path / "p.csv").write_text("prompt,image\nWhat?,a.jpg\n")
    [sent] = read_prompts(tmp_path / "p.csv").questions[0].attachments
    assert Image.open(io.BytesIO(sent.read())).size == (40, 80)


def test_remote_addresses_are_refused_where_they_were_asked_for():
    with pytest.raises(InputError, match="nothing is fetched"):
        read(REMOTE, attach=["image"])


@pytest.mark.parametrize("cell", ["../private.png", "link.png", "{}/private.png", "file://{}/private.png"])
def test_a_file_outside_the_folder_is_sent_only_by_name(cell):
    Path("set/link.png").symlink_to("../private.png")
    with pytest.raises(InputError, match="lies outside"):
        read(cell.format(Path.cwd()))
    assert attached(cell.format(Path.cwd()), attach=["image"])[0].read() == image()


UNUSABLE = {
    "is not a PNG": lambda: b"KEY=secret",
    "is damaged": lambda: image((300, 300))[:100],
    "limit of 8,000 pixels": lambda: image((MAX_SIDE + 1, 1)),
    "limit of 20 MB": lambda: image() + bytes(MAX_BYTES),
    "over the limit of 100": lambda: pdf(MAX_PAGES + 1),
    "is encrypted": lambda: pdf(password="x"),
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_an_unusable_file_is_refused_by_name(message):
    Path("set/a.png").write_bytes(UNUSABLE[message]())
    with pytest.raises(InputError, match=rf"p\.csv.*'a\.png' .*{message}"):
        read("a.png", attach=["image"])


def test_a_missing_file_is_refused():
    with pytest.raises(InputError, match=r"'gone\.png' is no file"):
        read("gone.png")


def test_answers_to_one_prompt_are_told_apart_by_their_files():
    rows = [["prompt", "image", "answer"], ["Read it", "a.png", "1"], ["Read it", "scans/b c.pdf", "2"]]
    save_csv(path := Path("set/answers.csv"), rows)
    questions = questions_in(path).questions
    save_csv(path, [rows[0], rows[2], rows[1]])
    answers = read_answers(path, None, questions).answers
    assert {each.question: each.text for each in answers} == {"1": "1", "2": "2"}


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("RGBA", "PNG")])
def test_a_thumbnail_is_scaled_down_and_keeps_transparency(mode, kind):
    Path("set/a.png").write_bytes(image((2 * THUMBNAIL_SIDE, 100), mode=mode))
    small = Image.open(io.BytesIO(thumbnail(attached("a.png")[0])))
    assert (small.size, small.format) == ((THUMBNAIL_SIDE, 50), kind)


def test_a_pdf_or_a_lost_image_has_no_thumbnail():
    found = attached("a.png; scans/b c.pdf")
    Path("set/a.png").unlink()
    assert list(map(thumbnail, found)) == [None, None]
