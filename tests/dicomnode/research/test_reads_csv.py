import pytest

from ai_core.errors import UnsuitableInput
from ai_core.evaluation.reads import Read, SegmentRead
from ai_core.findings.segments import Segment
from dicomnode.research import reads_csv
from dicomnode.research.reads_csv import load_reads
from dicomnode.research.sources import folder_sources, masked_scans

CLEAN = "study,patient,cad_rads,pLAD,R-PDA,agatston\na,p1,4,4,60%,12.5\nb,p1,3,,,\nc,,,0,,\n"
EXPECTED = [
    ("a", "p1", Read(4, {Segment.P_LAD: SegmentRead(70, 99), Segment.R_PDA: SegmentRead(60, 60)}, 12.5)),
    ("b", "p1", Read(3)),
    ("c", "", Read(None, {Segment.P_LAD: SegmentRead(0, 0)})),
]


@pytest.fixture
def load(tmp_path):
    def run(content):
        (tmp_path / "reads.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_reads(tmp_path / "reads.csv")

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("12.5", "12,5"),
        "\n,,,\n" + CLEAN.replace("\n", ",,\n\n,,,,\n").replace(",", " , "),
        "Reads; second round\nStudy,ours\n\n" + CLEAN,
        CLEAN + "b,p1,CAD-RADS 3,,,\n",
        'Folder;Patient ID;CAD-RADS;Segment 6;4;"Calcium score"\n'
        "a;p1;4a/P2/HRP;70\u201399 %;60,0\u00a0%;12,50\nb;p1;cad-rads 3/N;n/a;-\nc;;N;0.0;N;#N/A\n",
    ],
)
def test_every_way_of_saving_gives_the_same_reads(load, content):
    assert [(row.study, row.patient, row.read) for row in load(content).rows] == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("d,,2/3,,,", "'2/3' is not one CAD-RADS category"),
        ("d,,2/N,,,", "not one CAD-RADS category"),
        ("d,,04-Mar,,,", "not one CAD-RADS category"),
        ("d,,3,60,,", "a percentage such as 60%"),
        ("d,,3,0.6,,", "a percentage such as 60%"),
        ("d,,3,40-60%,,", "not within one CAD-RADS class"),
        ("d,,5,120%,,", "not within one CAD-RADS class"),
        ("d,,2,3,,", "pLAD is in class 3, above the patient's category 2"),
        ('d,,2,,,"1,234"', "thousands separator"),
        ("d,,2,,,12,5", "more cells than there are headings"),
        (",p9,2,,,", "names no study"),
        ("B,p1,4,,,", "differs from row 3"),
    ],
)
def test_an_ambiguous_row_is_named(load, row, cause):
    with pytest.raises(UnsuitableInput, match=rf"row 6: .*{cause}"):
        load(f"{CLEAN}\n{row}\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row at its top names"),
        ("a,3\nb,2\n", "no row at its top names"),
        ("study,cad_rads\n", "no row below"),
        ("study,pLAD,6\na,1,1\n", "'pLAD', '6' mean the same"),
        ('study,cad_rads\n"a,3\nb,2\n', "quotation marks"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("p1", "M\u00fcller").encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(load, content, cause):
    with pytest.raises(UnsuitableInput, match=cause):
        load(content)


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(reads_csv, "MAX_BYTES", 10)
    with pytest.raises(UnsuitableInput, match="larger than"):
        load(CLEAN)


def test_columns_that_are_not_understood_are_named(load):
    assert load("patient,cad_rads,prox LAD,\na,3,3,\n").ignored_columns == ("prox LAD",)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/A").mkdir(parents=True)
    for name in ("A/image", "b.nii.gz", "7.img.nii.gz", "7.label.nii.gz", "../outside.nii"):
        (tmp_path / "data" / name).touch()
    return tmp_path / "data"


def test_rows_find_folders_and_nifti_files_and_masks_find_their_scans(load, data):
    sources = folder_sources(data, load("study,cad_rads\na,1\nb.nii.gz,2\n7,3\n"), data)
    assert [source.files[0].name for source in sources] == ["image", "b.nii.gz", "7.img.nii.gz"]
    assert masked_scans(data, data) == [(data / "7.img.nii.gz", data / "7.label.nii.gz")]


def test_two_names_for_one_study_are_refused(load, data):
    with pytest.raises(UnsuitableInput, match="row 3: it names the same study as row 2"):
        folder_sources(data, load("study,cad_rads\nb,1\nb.nii.gz,2\n"), data)


@pytest.mark.parametrize("name", ["007", "../outside", "*"])
def test_a_study_is_a_name_in_the_folder_and_nothing_else(load, data, name):
    with pytest.raises(UnsuitableInput, match=r"row 2: .* matches no folder or NIfTI file"):
        folder_sources(data, load(f"study,cad_rads\n{name},1\n"), data)
