import shutil
import subprocess
import sys
import tomllib
import zipfile

from processes import ROOT


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    """An editable install hides a subpackage, or a kind of file, that pyproject.toml leaves out."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    for folder in folders:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    sources = {f"tieout/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources
