"""The app as a server: how it starts, whom it answers, and what it loads."""

import http.client
import os
import re
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from engine.cli import app as app_command
from engine.errors import InputError
from engine.util.files import home
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.workbench.helpers import APP, open_page, printed_url, served, wait_until, words

NOBODY = 65534
ROUTES = ("/", "/runs", "/media/a.csv", "/_stcore/host-config", "/_stcore/metrics", "/?token=0")
LAX_CONFIGURATION = """
server = { address = "127.0.0.2", allowedHosts = ["*"], maxUploadSize = 1 }
browser = { gatherUsageStats = true }
"""


def status(port, target, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, target, headers=headers)
    answer = connection.getresponse().status
    connection.close()
    return answer


def handshake(port, host, **cookie):
    """The status with which the server answers a browser that knows it as `host`."""
    headers = {
        "Host": host,
        "Origin": f"http://{host}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Version": "13",
    }
    return status(port, "/_stcore/stream", **headers, **cookie)


def told_to_the_browser(port, **cookie):
    """The settings with which a session starts."""
    with connect(f"ws://127.0.0.1:{port}/_stcore/stream", additional_headers=cookie, proxy=None) as stream:
        stream.send(BackMsg(rerun_script={}).SerializeToString())
        messages = map(ForwardMsg.FromString, stream)
        return next(message.new_session.config for message in messages if message.HasField("new_session"))


@pytest.fixture
def user(tmp_path):
    """One who is new and has a display, whom Streamlit would ask for an e-mail address; with lax settings."""
    for folder in (tmp_path / ".streamlit", tmp_path / "project" / ".streamlit"):
        folder.mkdir(parents=True)
        (folder / "config.toml").write_text(LAX_CONFIGURATION)
    for opener in (tmp_path / "xdg-open", tmp_path / "open"):  # so that no real browser opens
        opener.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/opened\n')
        opener.chmod(0o755)
    own = dict.fromkeys(("HOME", "PATH", "TMPDIR"), str(tmp_path)) | {"STREAMLIT_SERVER_HEADLESS": "false"}
    environment = {**os.environ, **own, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    return {"cwd": tmp_path / "project", "env": environment}


def check_it_keeps_to_this_machine(server, port, **cookie):
    sockets = psutil.Process(server.pid).net_connections()
    assert {tuple(s.laddr) for s in sockets if s.status == psutil.CONN_LISTEN} == {("127.0.0.1", port)}
    hosts = ("localhost", "127.0.0.1", "other.invalid")
    assert [handshake(port, f"{host}:{port}", **cookie) for host in hosts] == [101, 101, 403]
    assert not told_to_the_browser(port, **cookie).gather_usage_stats


def test_streamlit_run_asks_nothing_answers_only_this_machine_and_ends_quietly(user):
    start = ["streamlit", "run", str(APP)]
    with served(start, "--server.port", stderr=subprocess.PIPE, text=True, **user) as (server, port):
        check_it_keeps_to_this_machine(server, port)
        server.send_signal(signal.SIGINT)
        assert "Aborted" not in server.stderr.read() and server.wait() == 0


@contextmanager
def as_another_account():
    """A socket belongs to the user that its process was when it made it."""
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can change user")
def test_under_streamlit_run_another_account_needs_the_token_and_the_owner_does_not(user):
    start = ["streamlit", "run", str(APP)]
    with served(start, "--server.port", stdout=subprocess.PIPE, text=True, **user) as (server, port):
        host = f"127.0.0.1:{port}"
        assert (status(port, "/"), handshake(port, host)) == (200, 101)
        assert handshake(port, "localhost:9000") == 101  # a tunnel's
        with socket.create_connection(("127.0.0.1", port)) as owners, as_another_account():
            assert {status(port, route) for route in ROUTES} == {403}
            assert status(port, "/_stcore/upload_file/a/b", "OPTIONS") == 403
            assert handshake(port, host) == 403
            assert status(port, "/", **{"X-Forwarded-For": "{}:{}".format(*owners.getsockname())}) == 403
        token = re.search(r"token=(\w+)", printed_url(server))[1]
        with as_another_account():
            assert status(port, f"/?token={token}") == 200
            assert handshake(port, host, Cookie=f"dgnn-token-{port}={token}") == 101


def test_dgnn_app_needs_its_token_and_shows_it_to_nobody_else(user, tmp_path):
    user["env"] |= {"STREAMLIT_SERVER_ADDRESS": "127.0.0.2", "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "true"}
    with served(["engine", "app"], "--port", stdout=subprocess.PIPE, text=True, **user) as (server, port):
        url = printed_url(server)
        token = url.removeprefix(f"http://127.0.0.1:{port}/?token=")
        assert len(bytes.fromhex(token)) >= 16

        assert {status(port, route) for route in ROUTES} == {403}
        assert status(port, "/_stcore/upload_file/a/b", "OPTIONS") == 403
        assert (handshake(port, f"127.0.0.1:{port}"), status(port, f"/?token={token}")) == (403, 200)
        assert handshake(port, "localhost:9000", Cookie=f"dgnn-token-9000={token}") == 101  # a tunnel's

        opened = wait_until(lambda: (file := tmp_path / "opened").exists() and file.read_text().strip())
        page, process = Path(urlsplit(opened).path), psutil.Process(server.pid)
        assert url in page.read_text() and stat.S_IMODE(page.parent.stat().st_mode) == 0o700
        assert token not in repr((opened, process.cmdline(), process.environ()))

        check_it_keeps_to_this_machine(server, port, Cookie=f"dgnn-token-{port}={token}")
        server.terminate()
        assert server.wait() == 0 and not page.parent.exists()


def test_a_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="leave --port out"):
        app_command.command(port=taken.getsockname()[1], browser=False)


def test_no_page_is_drawn_for_the_network(monkeypatch):
    monkeypatch.setattr("streamlit.get_option", {"server.address": "0.0.0.0"}.get)
    app = open_page()
    assert "Streamlit listens on 0.0.0.0" in words(app) and not app.button


def test_every_tab_opens_without_torch_or_numba():
    made_up_profile().save(home("profiles") / "mine.dgnn")
    code = f"""
import sys
from streamlit.testing.v1 import AppTest
app = AppTest.from_file({str(APP)!r}, default_timeout=120).run()
assert app.get("plotly_chart")
for label in [tab.label for tab in app.tabs]:
    app.session_state["tab"] = label
    assert not app.run().exception
assert app.get("download_button")
print(sorted({{"torch", "numba"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr


def test_no_file_beside_the_script_hides_a_standard_module():
    assert not {path.stem for path in APP.parent.iterdir()} & sys.stdlib_module_names
