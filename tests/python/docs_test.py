"""Runs the code blocks of the README and of each page in docs/, top to bottom.

A page gets an empty folder with links to build/bin, client, docs and proto, and a fresh server,
whose port takes the place of 50051. A block's first line says what to do with it:

    ```sh                    Run by bash -e.
    ```python                Run in one namespace for the page.
    ```console               Each "$ " line is run, and must print what follows; ... is a wildcard.
    ```text                  Not code.
    ```ANY file=NAME         Saved under that name.
    ```ANY from=PATH         Must be an excerpt of that file, which is then run if it is C++ or
                             Python. tests/install/run builds the CMake projects.
    ```sh serves             Starts a server, which replaces the page's.
    ```sh background         Runs until the page ends. A free port takes the place of 18830.
    ```ANY needs=NAME        Run only where that program or module is installed, as in ./run gym.
    ```ANY skip="THE REASON" Cannot be run by a test.
"""

import contextlib
import doctest
import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from conftest import BIN, ROOT, free_port
from markdown_it import MarkdownIt

import wary

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


class Reader:
    """Follows one page. Works in the current folder."""

    def __init__(self, server):
        self._server = server
        self._namespace = {"__name__": "__main__"}
        self._port = str(free_port())
        self._background = []

    def close(self):
        for process in self._background:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def follow(self, page):
        for block in MarkdownIt().parse(page.read_text()):
            if block.type in ("fence", "code_block"):
                print(f"{page}:{block.map[0] + 1}")  # pytest shows how far a failing page got.
                language, *words = shlex.split(block.info) or [None]
                options = dict(word.partition("=")[::2] for word in words)
                self._follow_block(language, options, block.content)

    def _follow_block(self, language, options, code):
        assert set(options) <= {"background", "file", "from", "needs", "serves", "skip"}, __doc__
        if "from" in options:
            source = ROOT / options["from"]
            assert " ".join(code.split()) in " ".join(source.read_text().split()), f"see {source}"
        code = code.replace(":50051", ":" + self._server.address.rpartition(":")[2])
        code = code.replace("18830", self._port)
        needed = options.get("needs")
        if needed and not (shutil.which(needed) or importlib.util.find_spec(needed)):
            warnings.warn(f"a block was not run, because it needs {needed}", stacklevel=1)
        elif options.get("skip") or language == "text":
            pass
        elif "file" in options:
            Path(options["file"]).write_text(code)
        elif "from" in options:
            self._run_file(source)
        elif "serves" in options:
            self._server.kill()
            self._server.launch(["bash", "-ec", code])
        elif "background" in options:
            self._background.append(subprocess.Popen(["bash", "-ec", code], start_new_session=True))
        elif language == "sh":
            shell(code)
        elif language == "python":
            exec(code, self._namespace)
        elif language == "console":
            check_transcript(code)
        else:
            pytest.fail(f"This block does not say how it is to be run.\n{__doc__}")

    def _run_file(self, source):
        if source.suffix == ".cc":
            shell(f"example_{source.stem} {self._server.address}")
        elif source.suffix == ".py":
            shell(shlex.join([sys.executable, str(source)]))


def shell(code):
    command = ["bash", "-e", "-o", "pipefail", "-c", code]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=500)
    assert result.returncode == 0, code
    return result.stdout.decode()


def check_transcript(transcript):
    before, *exchanges = re.split(r"^\$ ", transcript, flags=re.MULTILINE)
    assert not before, "a transcript starts with a command"
    for exchange in exchanges:
        command, expected = re.split(r"(?<!\\)\n", exchange, maxsplit=1)
        printed = shell(command)
        leeway = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, printed, leeway), printed


@pytest.fixture
def reader(server, tmp_path, monkeypatch):
    for folder in "client", "docs", "proto":
        (tmp_path / folder).symlink_to(ROOT / folder)
    programs = tmp_path / "build/bin"
    programs.mkdir(parents=True)
    for program in BIN.iterdir():
        (programs / program.name).symlink_to(program)
    # A page that starts a server with no address must not take the default port.
    launcher = programs / "wary-server"
    launcher.unlink()
    launcher.write_text(f'#!/bin/sh\nexec "{BIN}/wary-server" --listen={server.address} "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    scripts = Path(wary.__file__).parents[1] / "bin"  # Where pip --target puts wary-bridge.
    path = f"{programs}:{scripts}:{Path(sys.executable).parent}"
    monkeypatch.setenv("PATH", path, prepend=os.pathsep)
    monkeypatch.setenv("WARY_SERVER", server.address)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with contextlib.closing(Reader(server)) as reader:
        yield reader


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(reader, page):
    reader.follow(page)


def test_a_page_can_start_its_own_server(reader, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh serves\nwary-server --data_dir=own\n```\n```sh\nwary health\n```")
    reader.follow(page)
    assert (tmp_path / "own").is_dir()


@pytest.mark.parametrize(
    "block",
    [
        "    wary health",
        "```sh\nwary sessions show absent\ntrue\n```",
        "```console\n$ wary health\nsleeping\n```",
        "```python\nassert False\n```",
        "```cpp from=docs/examples/embedded.cc\nint stale;\n```",
        "```sh skip\nfalse\n```",
    ],
)
def test_a_wrong_block_fails(reader, tmp_path, block):
    page = tmp_path / "page.md"
    page.write_text(block)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        reader.follow(page)
