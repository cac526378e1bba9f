"""The app as a server: how it starts, whom it answers, and what it loads."""

import http.client
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from engine.files import home
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.workbench.helpers import APP, served

STARTS = {
    "streamlit run": (["streamlit", "run", str(APP)], "--server.port"),
    "dgnn app": (["engine", "app"], "--port"),
}


def handshake(port, host):
    """The status with which the server answers a browser that knows it as `host`."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {
        "Host": f"{host}:{port}",
        "Origin": f"http://{host}:{port}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Version": "13",
    }
    connection.request("GET", "/_stcore/stream", headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize("start", STARTS)
def test_from_any_folder_it_asks_nothing_and_answers_only_this_machine(start, tmp_path):
    # A new user with a display is the one whom Streamlit would ask for an e-mail address.
    user = {"HOME": str(tmp_path), "PATH": str(tmp_path), "STREAMLIT_SERVER_HEADLESS": "false"}
    for opener in ("xdg-open", "open"):  # so that no real browser opens
        (tmp_path / opener).symlink_to(shutil.which("true"))
    environment = {**os.environ, **user, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    with served(*STARTS[start], cwd=tmp_path, env=environment) as (server, port):
        sockets = psutil.Process(server.pid).net_connections()
        assert {tuple(s.laddr) for s in sockets if s.status == psutil.CONN_LISTEN} == {("127.0.0.1", port)}
        assert [handshake(port, host) for host in ("localhost", "127.0.0.1", "other.invalid")] == [
            101,
            101,
            403,
        ]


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
