"""The patient and the study survive into every kind of result."""

import pytest
from pydicom import dcmread
from pydicom.data import get_charset_files

from tests.reporting import cases
from tests.reporting.cases import every_kind
from tests.reporting.sources import classic, dataset
from tests.reporting.validators import pdf_text


def test_patient_and_study_are_copied_unchanged():
    unusual = {
        "PatientSex": "U",
        "IssuerOfPatientIDQualifiersSequence": [dataset(UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")],
        "OtherPatientIDsSequence": [dataset(PatientID="P2", TypeOfPatientID="TEXT")],
        "PatientAge": "066Y",
    }
    sources = classic(cases.COARSE, **unusual)
    usual = (
        "PatientName",
        "PatientID",
        "IssuerOfPatientID",
        "PatientBirthDate",
        "StudyDescription",
        "AccessionNumber",
        "StudyTime",
    )
    for result in every_kind(sources):
        for keyword in (*unusual, *usual):
            assert result[keyword].value == sources[0][keyword].value


def test_missing_type_2_attributes_become_empty():
    missing = ("PatientName", "PatientID", "PatientSex", "PatientBirthDate", "AccessionNumber", "StudyID", "StudyDate")
    for result in every_kind(classic(cases.COARSE, **dict.fromkeys(missing))):
        assert all(result[keyword].is_empty for keyword in missing)


@pytest.mark.parametrize("example", ["chrGerm", "chrH31", "chrH32", "chrX1", "chrI2"])
def test_names_keep_their_character_set_and_their_bytes(example):
    original = dcmread(get_charset_files(f"{example}.dcm")[0])
    name = original.get_item("PatientName").value
    sources = classic(cases.COARSE, SpecificCharacterSet=original.SpecificCharacterSet, PatientName=name)
    for result in every_kind(sources):
        assert result.get_item("PatientName").value.rstrip() == name.rstrip()
        assert (result.SpecificCharacterSet, result.PatientName) == (
            original.SpecificCharacterSet,
            original.PatientName,
        )


@pytest.mark.filterwarnings("ignore:The PN component length")
@pytest.mark.parametrize(
    "name", ["", "^^^^", "X" * 30 + "^" + "Y" * 33, "Z" * 300], ids=["empty", "carets", "64", "300"]
)
def test_empty_and_very_long_names_are_kept(name):
    for result in every_kind(classic(cases.COARSE, PatientName=name)):
        assert str(result.PatientName) == name


@pytest.mark.parametrize(
    ("character_set", "name", "printed"),
    [
        ("ISO_IR 100", "\u00c4neas^R\u00fcdiger", "Patient \u00c4neas R\u00fcdiger, ID P1"),
        (
            "ISO_IR 192",
            "Yamada^Tarou=\u5c71\u7530^\u592a\u90ce",
            "Patient Yamada Tarou / \u5c71\u7530 \u592a\u90ce, ID P1",
        ),
        ("ISO_IR 138", "\u05e9\u05e8\u05d5\u05df^\u05d3\u05df", "ID P1"),
    ],
)
def test_the_pdf_s_sheets_name_the_patient_in_each_printable_form(character_set, name, printed):
    sources = classic(cases.COARSE, SpecificCharacterSet=character_set, PatientName=name)
    (pdf,) = (result for result in every_kind(sources) if result.Modality == "DOC")
    assert pdf_text(pdf).startswith(f"{printed}, born 1960-01-01, accession A1, study of 2026-03-04")
    assert (pdf.PatientName, pdf.BurnedInAnnotation) == (name, "YES")
