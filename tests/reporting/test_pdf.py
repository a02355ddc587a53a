from dataclasses import replace

import pytest
from pydicom import Dataset

from reporting import outline, wording
from reporting.pages.order import build_pages
from reporting.pdf import report_pdf
from reporting.pdf_fonts import in_fonts, printable
from tests.reporting import cases
from tests.reporting.sources import RUN
from tests.reporting.validators import pdf_text


def words(content):
    result = Dataset()
    result.EncapsulatedDocument, result.EncapsulatedDocumentLength = content, len(content)
    return pdf_text(result)


@pytest.mark.parametrize("name", ["calcified", "treated", "no_tree", "crowded"])
def test_it_holds_every_sentence_of_the_report(name):
    text = words(report_pdf(cases.analysis(name), RUN, [])).replace("-", "")  # Poppler drops one at a line's end
    for section in outline.sections(cases.analysis(name), RUN):
        assert all(said.replace("-", "") in text for _, said in section.entries)


def test_each_sheet_names_the_patient_the_category_and_the_notice():
    analysis = cases.analysis("diseased")
    content = report_pdf(analysis, RUN, build_pages(analysis, RUN), "Patient Doe")
    text = words(content)
    assert content.count(b"/DCTDecode") == 5  # not the page of healthy branches
    assert text.count("Patient Doe") == text.count(f"CAD-RADS 4A/P2. {wording.RESEARCH_NOTICE}") == 6
    assert all(f"Sheet {number} of 6" in text for number in range(1, 7))


def test_a_retry_repeats_its_bytes_whatever_was_written_in_between():
    analysis = cases.analysis("no_tree")
    pages = build_pages(analysis, RUN)
    first, other, again = (
        report_pdf(analysis, RUN, pages, name) for name in ("Łukasz 山田", "Иванов 홍", "Łukasz 山田")
    )
    assert first == again != other
    assert b"/CreationDate (D:20260304050607)" in first


@pytest.mark.parametrize("name", ["Äneas Rüdiger", "Łukasz Nguyễn", "Иванов Παπάς", "<b>O'Neil & (Co</b> \\"])
def test_a_name_is_printed_as_it_is_spelled(name):
    assert printable(name)
    assert words(report_pdf(cases.analysis("no_tree"), RUN, [], name)).startswith(f"{name} Coronary")


@pytest.mark.parametrize(
    ("name", "font"), [("山田やまだﾔﾏﾀﾞ", "HeiseiKakuGo-W5"), ("东", "STSong-Light"), ("홍길동", "HYGothic-Medium")]
)
def test_an_east_asian_name_gets_a_font_of_its_script(name, font):
    assert in_fonts(name) == f'<font name="{font}">{name}</font>'
    assert f"/BaseFont /{font}".encode() in report_pdf(cases.analysis("no_tree"), RUN, [], name)


@pytest.mark.parametrize("name", ["שרון", "สมชา", "\0\1\2\3"], ids=["leftwards", "no font", "control"])
def test_what_cannot_be_printed_is_not_printed_wrongly(name):
    assert not printable(name)
    assert in_fonts(name) == "????"


def test_very_long_text_and_markup_do_not_break_it():
    analysis = replace(cases.analysis("no_tree"), notes=("A lumen <1.5 mm & <b> more. " * 900,))
    text = words(report_pdf(analysis, RUN, build_pages(cases.analysis("no_tree"), RUN), "W" * 5000))
    assert text.count("<1.5") == text.count("<b>") == 900
