"""The wheel that users install."""

import os
import subprocess
import sys
import zipfile

from tests.support.infra import ROOT
from tests.support.studies import finish


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(make, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = set(archive.namelist())
    files = (path for path in ROOT.glob("evalcluster/**/*.*") if path.suffix != ".pyc")
    expected = {path.relative_to(ROOT).as_posix() for path in files}
    assert {name for name in packed if name.startswith("evalcluster/")} == expected

    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert finish(make().spawn("run", **elsewhere)).status == 0
    where = [sys.executable, "-c", "import evalcluster; print(evalcluster.__file__)"]
    assert subprocess.check_output(where, text=True, **elsewhere).startswith(str(tmp_path))
