"""The base of the local stand-ins for hosted chat services. Each is one room, and a context manager."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


class StandIn:
    """Answers from `script` while that has entries, and then as the service would.

    An answer is `(status, body)` or `(status, body, headers)`, or a function of the handler that writes its own.
    """

    def __init__(self, tls=None, listener=None):
        self.script = []
        self.requests = []
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        if listener:
            self._server.socket.close()
            self._server.socket = listener
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.stand_in = self
        self._server.handle_error = lambda *_: None
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.base = f"http://{self.address}"

    def answer(self, request):
        return 404, {"message": "not found"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        stand_in = self.server.stand_in
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        is_json = self.headers.get("Content-Type", "").startswith("application/json")
        request = SimpleNamespace(
            method=self.command,
            path=address.path,
            query=dict(parse_qsl(address.query)),
            headers=self.headers,
            json=json.loads(data) if is_json else {},
        )
        with stand_in.lock:
            stand_in.requests.append(request)
            answer = stand_in.script.pop(0) if stand_in.script else stand_in.answer(request)
        if callable(answer):
            answer(self)
            return
        status, body, headers = (*answer, {})[:3]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = _serve

    def log_message(self, *_):
        pass
