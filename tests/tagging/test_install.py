import shutil
import subprocess
import sys
import tomllib

from processes import ROOT


def test_the_folder_installs_alone_from_git_and_needs_nothing(tmp_path):
    def run(*command, **options):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, **options)

    shutil.copytree(
        ROOT / "tagging", tmp_path / "repo" / "tagging", ignore=shutil.ignore_patterns("__pycache__")
    )
    git = ["git", "-C", "repo", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *command)
    url = f"git+{(tmp_path / 'repo').as_uri()}#subdirectory=tagging"
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", "site", url)
    agent = "from tieout.tagging import *\ninstrument()\nwith task('A'): log_tool('search')"
    run(sys.executable, "-S", "-c", agent, env={"PYTHONPATH": "site"})
    assert '"task_id":"A"' in (tmp_path / "logs" / "tasks.jsonl").read_text()
    [installed] = (tmp_path / "site").glob("*.dist-info")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert installed.name == f"tieout_tagging-{version}.dist-info"
    # With no __init__.py, the full package's folders can be beside it, or elsewhere on the path.
    assert [path.name for path in (tmp_path / "site" / "tieout").iterdir()] == ["tagging"]
