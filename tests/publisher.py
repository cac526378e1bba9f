"""A loopback server that stands in for the publishers of public graphs, with generated files."""

import gzip
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.graphs.datasets.catalogue import MIRROR_VARIABLE


def made_up_file(graph):
    """A file in the publisher's layout with a catalogue entry's counts, and none of its data."""
    if graph.edge_features:
        users, items = graph.nodes // 2, graph.nodes - graph.nodes // 2
        header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
        features = ",0.25" * graph.edge_features
        text = header + "".join(f"{i % users},{i % items},{i}.0,0{features}\n" for i in range(graph.events))
    else:
        ends = ((i % graph.nodes, (7 * i + 3) % graph.nodes) for i in range(graph.events))
        text = "".join(f"{src} {dst} {1_100_000_000 + 60 * i}\n" for i, (src, dst) in enumerate(ends))
    return gzip.compress(text.encode(), 1) if graph.url.endswith(".gz") else text.encode()


def answer(body, status="200 OK", **headers):
    """The bytes on the wire. The length is the true one, unless it is given or None."""
    headers = {"Connection": "close", "Content_Length": len(body), **headers}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items() if value is not None]
    return "\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""]).encode() + body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.answers.get(self.path[1:], answer(b"", "404 Not Found"))
        for piece in reply if isinstance(reply, list) else [reply]:
            if piece is HOLD:
                self.server.released.wait()
            else:
                self.wfile.write(piece)


HOLD = object()
"""Among the pieces of an answer: go silent until the server's `released` is set."""


@contextmanager
def publishing(tls=None):
    """Every download goes to this server. Put answers in its `answers`, by file name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.answers, server.asked, server.released = {}, [], threading.Event()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # a client that refuses an answer hangs up on it
        patch.setenv(MIRROR_VARIABLE, server.url)
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
