"""The commands of docs/backup.md, as they stand there."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.bench import too_thick
from tests.support.postgresql import cluster, program
from tests.support.serving import REPOSITORY
from tests.support.studies import series
from tests.support.tools import require


def test_a_backup_of_a_running_node_restores_and_its_work_goes_on(make_bench, pacs, any_database, tmp_path):
    require("sqlite3", "tar")
    page = (REPOSITORY / "docs/backup.md").read_text(encoding="utf-8")
    backup, dump, restore, load = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    if any_database:
        backup[0], restore[1] = dump[0], load[0]
    data, saved = tmp_path / "data", tmp_path / "backup"

    def run(lines, url):
        path = os.pathsep.join([str(Path(program("pg_dump")).parent), os.environ["PATH"]])
        variables = {"DATA": str(data), "BACKUP": str(saved), "DATABASE_URL": url or "", "PATH": path}
        subprocess.run(["sh", "-ec", "\n".join(lines)], env=variables, check=True)

    node = make_bench(pacs.destination(), database_url=any_database)
    node.take(too_thick())
    node.receive(series(SeriesNumber=2))
    saved.mkdir()
    run(backup, any_database)
    before = node.case
    node.database.close()

    data.rename(tmp_path / "lost")
    data.mkdir()
    run(restore, url := any_database and cluster().new_database())
    restored = make_bench(pacs.destination(), database_url=url)
    assert restored.case == before
    assert [run["ending"] for run in restored.take([])["runs"]] == ["refused", "reported"]
    assert {path.stat().st_mode & 0o077 for path in data.rglob("*")} == {0}
