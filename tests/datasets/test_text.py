import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.prompts import read_prompts
from botwell.datasets.text import read_text
from botwell.errors import InputError


@settings(derandomize=True, deadline=None)
@given(st.text("ab ,\né–’Ü€×你П😀"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_read_exactly(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "unicode.txt"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", text) for text in ["é", "€", "“x”", "Zoë;A–", "What is £5 plus 20%?"]),
        ("cp1252", "Erkläre, warum die Größe zählt."),
        ("cp1250", "Podaj najdłuższą rzekę w Europie."),
        ("cp1251", "Назовите самую длинную реку Европы."),
        ("cp1253", "Ποιος είναι ο μεγαλύτερος ποταμός της Ευρώπης;"),
        ("cp1254", "Gökyüzünün neden mavi olduğunu açıklayın."),
        ("cp1255", "מהו הנהר הארוך ביותר באירופה?"),
        ("cp1256", "ما هو أطول نهر في أوروبا؟"),
        ("cp874", "แม่น้ำที่ยาวที่สุดในยุโรปคืออะไร"),
        ("cp932", "ヨーロッパで一番長い川を教えてください。"),
        ("cp949", "유럽에서 가장 긴 강은 무엇입니까?"),
        ("gbk", "请说出欧洲最长的河流。"),
        ("big5", "請說出歐洲最長的河流。"),
    ],
)
def test_code_pages_are_read_and_named(tmp_path, encoding, text):
    (tmp_path / "a.csv").write_bytes(f'id,prompt\n1,"{text}"\n'.encode(encoding))
    file = read_prompts(tmp_path / "a.csv")
    assert file.questions[0].text == text
    assert "Its encoding was taken to be" in file.description


@pytest.mark.parametrize("word", ["£5", "naïve", "Señor", "São Paulo", "½ cup", "m³", "Tromsø", "it’s"])
def test_one_western_word_in_an_english_file(tmp_path, word):
    text = f"id,prompt\n1,Name a river.\n2,Why is the sky blue?\n3,What about {word} then?\n"
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.csv") == text


@pytest.mark.parametrize("text", ["Café?", "Назовите реку.", "请说出河流。", "What’s “best”?"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xff", b"\x81"])
def test_utf8_with_a_stray_byte_is_refused(tmp_path, text, stray):
    (tmp_path / "a").write_bytes(f"{text}\nIt".encode() + stray + b"s late.\n")
    with pytest.raises(InputError, match="UTF-8"):
        read_text(tmp_path / "a")


def test_terminal_output_is_text(tmp_path):
    (tmp_path / "a").write_text("\x1b[31mfailed\x1b[0m é", encoding="utf-8")
    assert read_text(tmp_path / "a") == "\x1b[31mfailed\x1b[0m é"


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
