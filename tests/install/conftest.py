"""Installations of tilework, each made away from the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from .commands import ROOT, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The URL and commit of a repository that holds the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], ["commit", "--message", "The working tree"]):
        run(*git, *command, cwd=folder)
    return folder.as_uri(), run("git", "rev-parse", "HEAD", cwd=folder).strip()


@pytest.fixture(scope="session")
def cmake_prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "staged", cwd=folder)
    # Moved, so that any absolute path in the installation would break.
    return (folder / "staged").rename(folder / "moved")


def new_venv(folder, *requirements):
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    run(
        folder / "bin/pip",
        "install",
        "--no-compile",
        "--cache-dir",
        folder / "cache",
        *requirements,
        cwd=folder,
    )
    return folder


@pytest.fixture(scope="session")
def git_venv(repository, tmp_path_factory):
    url, commit = repository
    return new_venv(tmp_path_factory.mktemp("git"), f"git+{url}@{commit}", "numpy")


@pytest.fixture(scope="session")
def wheel(git_venv):
    """pip keeps the wheel that it builds from a commit, which spares a second build."""
    [built] = (git_venv / "cache").rglob("tilework-*.whl")
    return built


@pytest.fixture(scope="session")
def wheel_venv(wheel, tmp_path_factory):
    return new_venv(tmp_path_factory.mktemp("wheel"), f"{wheel}[cuda]", "numpy")


@pytest.fixture(scope="session")
def pip_prefix(wheel_venv):
    program = "import tilework; print(tilework.cmake_prefix_path())"
    return Path(run(wheel_venv / "bin/python", "-c", program, cwd=wheel_venv).strip())


@pytest.fixture(params=["cmake_prefix", "pip_prefix"])
def prefix(request):
    return request.getfixturevalue(request.param)
