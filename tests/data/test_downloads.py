"""Every address here is a server of the test's own, on loopback."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pslib.data import downloads
from pslib.data.downloads import SOURCES, Source, fetch, tree_checksum
from pslib.errors import InputError

PATTERNS = ("labels.mat", "images/*.jpg")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the sets `zipped` and `plain`, which take the place of the real ones."""
    served, files = tmp_path / "served", tmp_path / "repository-abc/data/set"
    for name in ("labels.mat", "images/1.jpg", "images/2.jpg", "unwanted.m"):
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (files / name).write_text(name)
    shutil.make_archive(served / "abc", "zip", tmp_path, "repository-abc")
    shutil.copy(files / "labels.mat", served)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        sources = {
            "zipped": Source(
                "zipped", PATTERNS, tree_checksum(files, PATTERNS), (f"{url}/abc.zip",), "data/set"
            ),
            "plain": Source(
                "plain", PATTERNS[:1], tree_checksum(files, PATTERNS[:1]), (f"{url}/labels.mat",)
            ),
        }
        monkeypatch.setattr(downloads, "SOURCES", sources)
        monkeypatch.setenv("PSLIB_DATA", str(tmp_path / "sets"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_missing_set_is_downloaded_once(server, tmp_path):
    assert names_in(fetch("zipped")) == ["images/1.jpg", "images/2.jpg", "labels.mat"]
    assert names_in(fetch("plain")) == ["labels.mat"]
    shutil.rmtree(tmp_path / "served")
    assert fetch("zipped") == tmp_path / "sets/zipped"


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    downloads.SOURCES["zipped"] = replace(downloads.SOURCES["zipped"], checksum="0" * 64)
    with pytest.raises(InputError, match="does not match its checksum"):
        fetch("zipped")
    assert names_in(tmp_path / "sets") == []


def test_offline_the_message_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as caught:
        fetch("zipped")
    for part in (
        "labels.mat, images/*.jpg",
        "data/set in http",
        str(tmp_path / "sets/zipped"),
        "PSLIB_DATA",
    ):
        assert part in str(caught.value)
    assert names_in(tmp_path / "sets") == []


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_checksums_are_those_of_the_real_sets(real_data, source):
    if not (real_data / source.folder).is_dir():
        pytest.skip(f"needs {source.folder}")
    assert tree_checksum(real_data / source.folder, source.patterns) == source.checksum
