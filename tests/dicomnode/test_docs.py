"""The reference pages keep up with the code."""

import re

from dicomnode import settings
from tests.support.serving import REPOSITORY


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def test_every_error_code_is_in_the_table():
    source = "".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "dicomnode").rglob("*.py"))
    codes = set(re.findall(r'(?:ProductError|UnsuitableInput|PassingFault|DatabaseFault)\(\s*"(\w+)"', source))
    assert "too_thick" in codes
    assert {code for code in codes if f"`{code}`" not in page("operating.md")} == set()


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
