"""The reference pages keep up with the code."""

import re

from dicomnode import settings
from tests.support.serving import REPOSITORY


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def test_every_error_code_is_in_the_table():
    files = (path for package in ("ai_core", "dicomnode", "reporting") for path in (REPOSITORY / package).rglob("*.py"))
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    codes = set(re.findall(r'(?:ProductError|UnsuitableInput|PassingFault|DatabaseFault)\(\s*"(\w+)"', source))
    assert "too_thick" in codes
    assert {code for code in codes if f"`{code}`" not in page("operating.md")} == set()


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for source in (*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text(encoding="utf-8")):
            target = source.parent / file if file else source
            assert target.exists() and (not anchor or anchor in anchors(target)), (source.name, file, anchor)


def test_every_setting_is_described():
    sections = (
        settings.Settings,
        settings.Listen,
        settings.Source,
        settings.Destination,
        settings.Retry,
        settings.Results,
        settings.ListenTls,
        settings.PeerTls,
        settings.Monitoring,
    )
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"`\[*{key}\]*`", page("configuration.md"))} == set()
