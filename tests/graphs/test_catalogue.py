import dataclasses
import errno
import gzip
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer
from typer.testing import CliRunner

from engine.cli import download as command
from engine.errors import InputError
from engine.graphs import cache
from engine.graphs.datasets import download
from engine.graphs.datasets.catalogue import MIRROR_VARIABLE, PublicGraph, public_graph, public_graphs
from engine.graphs.datasets.download import fetch_graph
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.load import load_events, load_graph
from engine.util.files import home
from engine.util.progress import PROGRESS_FILE_VARIABLE, read_progress
from tests.publisher import HOLD, answer, made_up_file, publishing
from tests.support import ROOT

TINY = PublicGraph(
    name="Tiny",
    description="Made up",
    credit="This test",
    url="http://127.0.0.1/tiny.csv",
    bytes=5000,
    nodes=25,
    events=200,
    edge_features=2,
)
FILE = made_up_file(TINY)
HALF = FILE[: FILE.index(b"\n", len(FILE) // 2) + 1]


@pytest.fixture(autouse=True)
def publisher(tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_HOME", str(tmp_path))
    monkeypatch.setattr(download, "_CHUNK_BYTES", 500)
    with publishing() as server:
        server.answers["tiny.csv"] = answer(FILE)
        yield server


def kept():
    """All that is in the cache, but for locks and the notes of checks."""
    names = (path.name for path in home("downloads").iterdir())
    return sorted(name for name in names if not name.startswith((".lock-", ".checked-")))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_mirror_is_trusted_only_if_ssl_cert_file_names_its_authority(tmp_path, monkeypatch):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mirror -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with publishing(tls) as server:
        server.answers["tiny.csv"] = answer(FILE)
        with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch_graph(TINY, load_events)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert fetch_graph(TINY, load_events).read_bytes() == FILE


def test_a_name_matches_in_any_case_and_a_path_never_does():
    for spelling in ("Bitcoin-OTC", "bitcoin otc", "BITCOIN_OTC", "bitcoinotc", "soc-sign-bitcoinotc"):
        assert public_graph(spelling).name == "Bitcoin-OTC"
    for other in ("wikipedia.csv", "./wikipedia", "wikipedia/", "wiki", ""):
        assert public_graph(other) is None
    assert not any(map(public_graph, [*samples(), *snapshot_samples(), *static_samples()]))


def test_each_entry_has_its_own_file_over_https_and_stands_in_the_manual():
    graphs, manual = public_graphs().values(), (ROOT / "docs" / "data.md").read_text()
    assert len({graph.file_name for graph in graphs}) == len(graphs) >= 7
    for graph in graphs:
        assert graph.url.startswith("https://")
        counts = f"{graph.events:,} | {graph.nodes:,} | {graph.edge_features} | [{graph.size}]({graph.url})"
        assert re.search(rf"^\| {graph.name} \|.*{re.escape(counts)}", manual, re.MULTILINE)


@pytest.mark.real_graphs
@pytest.mark.parametrize("name", ["CollegeMsg", "email-Eu", "Bitcoin-OTC"])
def test_the_publishers_files_pass_their_checks(name, real_graph, publisher):
    graph = public_graph(name)
    shutil.copyfile(real_graph(graph.file_name), graph.path())
    assert fetch_graph(graph, load_events).stat().st_size == graph.bytes
    assert publisher.asked == []


def test_a_graph_is_downloaded_and_checked_once_with_progress_and_credit(publisher, capsys):
    publisher.answers["tiny.csv"] = answer(b"", "302 Found", Location=f"{publisher.url}/moved.csv")
    publisher.answers["moved.csv"] = [answer(FILE)[: -len(HALF)], HOLD, FILE[-len(HALF) :]]
    reports, reads = [], []

    def progress(fraction, message):
        reports.append((fraction, message))
        if fraction:
            publisher.released.set()

    for _ in range(2):
        path = fetch_graph(TINY, lambda file: reads.append(file) or load_events(file), progress)
    assert (path.read_bytes(), kept()) == (FILE, ["tiny.csv"])
    assert (publisher.asked, len(reads)) == (["/tiny.csv", "/moved.csv"], 1)
    assert any(0 < fraction < 1 and message == "Downloading Tiny (5.0 kB)" for fraction, message in reports)
    assert reports[-1] == (1, "Checking Tiny")
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Credit: This test.")) == ("", 1)


def test_a_packed_file_is_kept_as_it_is_published(publisher):
    publisher.answers["tiny.csv"] = answer(packed := gzip.compress(FILE), Content_Encoding="gzip")
    assert fetch_graph(TINY, load_events).read_bytes() == packed


def test_without_a_bar_progress_goes_to_a_terminal_and_to_the_apps_file(tmp_path, monkeypatch):
    monkeypatch.setenv(PROGRESS_FILE_VARIABLE, str(tmp_path / "progress.json"))
    screen, keyboard = os.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(keyboard, "w") as terminal:
        monkeypatch.setattr("sys.__stderr__", terminal)
        fetch_graph(TINY, load_events)
        assert b"0% Downloading Tiny" in shown.read(4096)
    assert read_progress(tmp_path / "progress.json") == (1, "Checking Tiny")


BAD_ANSWERS = {
    "404": (answer(b"gone", "404 Not Found"), "answered 404"),
    "page": (answer(b"\n<!DOCTYPE html><p>Sign in</p>"), "a web page"),
    "words": (answer(b"Too many requests\n"), "Cannot read tiny.csv"),
    "empty": (answer(b""), "it is empty"),
    "cut": (answer(HALF, Content_Length=len(FILE)), "connection failed.*Incomplete"),
    "cut chunk": (
        answer(b"ffff\r\n" + HALF, Content_Length=None, Transfer_Encoding="chunked"),
        "connection failed.*Incomplete",
    ),
    "cut in the last value": (answer(FILE[:-2], Content_Length=None), "ended before"),
    "cut at a row": (answer(HALF, Content_Length=None), r"It has \d+ events, not 200"),
    "cut gzip": (answer(gzip.compress(FILE)[:-9]), "cut short"),
    "other nodes": (answer(made_up_file(dataclasses.replace(TINY, nodes=30))), "30 nodes, not 25"),
    "huge": (answer(FILE * 9, Content_Length=None), "more than twice .* 5.0 kB"),
    "no http": (b"nonsense\r\n", "connection failed"),
    "silent": ([HOLD], "timed out"),
    "stalled": ([answer(HALF, Content_Length=len(FILE)), HOLD], "timed out"),
}


@pytest.mark.parametrize("kind", BAD_ANSWERS)
def test_a_bad_download_is_named_and_never_kept(kind, publisher, monkeypatch):
    publisher.answers["tiny.csv"], cause = BAD_ANSWERS[kind]
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1 if cause == "timed out" else 60)
    with pytest.raises(InputError, match=cause) as refusal:
        fetch_graph(TINY, load_events)
    assert f"get {publisher.url}/tiny.csv" in str(refusal.value)
    assert str(refusal.value).endswith(f"at {TINY.path()}") and ".part" not in str(refusal.value)
    assert kept() == []


def test_offline_the_message_says_where_to_put_the_file_and_that_works(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.delenv(MIRROR_VARIABLE)
        graph = dataclasses.replace(TINY, url=f"http://127.0.0.1:{deaf.getsockname()[1]}/tiny.csv")
        with pytest.raises(
            InputError, match=f"offline.*get {graph.url} .* at {re.escape(str(graph.path()))}"
        ):
            fetch_graph(graph, load_events)
        graph.path().write_bytes(FILE)
        assert fetch_graph(graph, load_events) == graph.path()


@pytest.mark.parametrize(
    ("content", "fault"), [(FILE.replace(b",0.25\n", b"\n"), "1 edge features, not 2"), (b"\0\1", "binary")]
)
def test_a_file_that_the_user_put_there_is_checked_and_never_deleted(content, fault, publisher):
    TINY.path().write_bytes(FILE)
    fetch_graph(TINY, load_events)
    TINY.path().write_bytes(content)
    with pytest.raises(InputError, match=f"{fault}.*left as it is"):
        fetch_graph(TINY, load_events)
    assert (TINY.path().read_bytes(), publisher.asked) == (content, [])


def test_a_file_put_there_during_a_download_is_not_replaced():
    with pytest.raises(InputError, match="left as it is"):
        fetch_graph(TINY, load_events, lambda fraction, _: fraction and TINY.path().write_bytes(HALF))
    assert (TINY.path().read_bytes(), kept()) == (HALF, ["tiny.csv"])


def test_a_full_disk_or_ctrl_c_leaves_nothing_and_a_killed_jobs_part_is_cleared(monkeypatch):
    old, growing = (home("downloads") / f".part-{job}-tiny.csv" for job in "ab")
    old.touch()
    growing.touch()
    os.utime(old, (0, 0))

    def interrupt(fraction, message):
        if fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch_graph(TINY, load_events, interrupt)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"No space left.*DGNN_HOME"):
        fetch_graph(TINY, load_events)
    assert kept() == [growing.name]


@pytest.mark.parametrize(("locks", "downloads"), [(True, 1), (False, 2)])
def test_two_jobs_share_the_cache_with_locks_or_without(locks, downloads, publisher, monkeypatch):
    def no_locks(*_, **__):
        raise OSError("No locks available")

    if not locks:
        monkeypatch.setattr(download.FileLock, "acquire", no_locks)
    publisher.answers["tiny.csv"] = [answer(FILE)[:-10], HOLD, FILE[-10:]]
    under_way = set()

    def progress(fraction, message):
        if fraction or (locks and message.startswith("Waiting")):
            under_way.add(threading.get_ident())
        if len(under_way) == 2:
            publisher.released.set()

    with ThreadPoolExecutor(2) as pool:
        paths = list(pool.map(lambda _: fetch_graph(TINY, load_events, progress), range(2)))
    assert [path.read_bytes() for path in paths] == [FILE] * 2
    assert (len(publisher.asked), kept()) == (downloads, ["tiny.csv"])


def test_a_job_that_hangs_with_the_lock_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(download, "_ABANDONED_SECONDS", 0.01)
    with download.FileLock(home("downloads") / ".lock-tiny.csv"):
        assert fetch_graph(TINY, load_events).read_bytes() == FILE


def test_the_command_lists_without_downloading_and_a_name_then_loads(publisher, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    cli = typer.Typer()
    cli.command()(command.command)
    graph = public_graph("CollegeMsg")
    publisher.answers[graph.file_name] = answer(made_up_file(graph))

    listing = CliRunner().invoke(cli, []).stdout
    assert re.search(r"CollegeMsg +59,835 +1,899 +0 +345 kB +no", listing) and graph.credit in listing
    assert "Did you mean 'Reddit'?" in str(CliRunner().invoke(cli, ["collegemsg", "Redit"]).exception)
    assert publisher.asked == []

    (got,) = json.loads(CliRunner().invoke(cli, ["collegemsg", "--json"]).stdout)["graphs"]
    assert (got["name"], got["cached"], got["path"]) == ("CollegeMsg", True, str(graph.path()))
    assert not any(home("parsed").iterdir())  # an entry under the scratch file's name would never be used
    assert load_graph("COLLEGEMSG").events == graph.events
    assert len(publisher.asked) == 1
