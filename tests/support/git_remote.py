"""A real bare repository: reached by its path, or on loopback by smart HTTP with a password."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from support.servers import find_program

USER, PASSWORD = "fleet", "secret/p@ss word"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}@"


def git(folder, *words, stdin=b""):
    """With none of the developer's configuration."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    argv = [find_program("git"), "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@invalid", *words]
    return subprocess.run(argv, env=env, input=stdin, capture_output=True, check=True).stdout.decode().strip()


class GitFolder:
    def __init__(self, root):
        self.path = root / "the fleet.git"
        self.create()

    def create(self):
        git(self.path.parent, "init", "--quiet", "--bare", "--template=", self.path.name)

    def url(self, machine=""):
        return f"git+{self.path.as_uri()}"

    def git(self, *words, stdin=b""):
        return git(self.path, *words, stdin=stdin)

    def refs(self):
        return self.git("for-each-ref", "--format=%(refname)").split()


class GitServer(GitFolder):
    """`before` is called with each request's path, and may hold it up."""

    def __init__(self, root):
        super().__init__(root)
        self.before = lambda path: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Backend)
        self._server.remote, self._server.handle_error = self, lambda *_: None
        self.host = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, machine="", login=LOGIN):
        return f"git+http://{login}{self.host}/{quote(self.path.name)}"


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        body, remote = self._body(), self.server.remote
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self._reply(401, ['WWW-Authenticate: Basic realm="git"'], b"")
            return
        remote.before(self.path)
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(remote.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": "/" + path.split("/", 2)[2],
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": USER,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True, check=False).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = head.decode().split("\r\n")
        self._reply(next((int(x.split()[1]) for x in headers if x.startswith("Status:")), 200), headers, content)

    do_POST = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _reply(self, status, headers, content):
        self.send_response(status)
        for header in (*headers, f"Content-Length: {len(content)}"):
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
