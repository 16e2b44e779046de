"""The answers in tests/scripts are still what PostgreSQL gives."""

import shutil
import subprocess
import sys
from pathlib import Path

from orthant_bench.postgres import Database

SCRIPTS = Path(__file__).parent.parent / "scripts"


def test_recording_again_changes_nothing(postgres: Database, tmp_path: Path) -> None:
    copy = shutil.copytree(SCRIPTS, tmp_path / "scripts")
    subprocess.check_call([sys.executable, copy / "record.py", postgres.url])
    for script in SCRIPTS.glob("*.slt"):
        assert (copy / script.name).read_text() == script.read_text()
