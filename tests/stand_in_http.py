"""The HTTP side of the stand-in for GitHub: it reads each request, injects the faults and writes the reply."""

import hashlib
import http.server
import json
import time
from urllib.parse import urlsplit

CHUNK = 1 << 20


def rate_limit(fault):
    """The status and headers of each way in which GitHub says that a rate limit is reached. Otherwise `None`."""
    match fault:
        case "retry-after":
            return 429, {"Retry-After": "0"}
        case "reset":
            return 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()))}
        case "secondary":
            return 403, {}
    return None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, github, role, *connection):
        """`role` is the host that this handler plays: "web", "uploads" or "storage"."""
        self.github = github
        self.role = role
        super().__init__(*connection)

    def log_message(self, *_):
        pass

    def handle_any(self):
        github = self.github
        url = urlsplit(self.path)
        method = "GET" if self.command == "HEAD" else self.command
        body = self.read_body()

        with github.lock:
            github.requests.append((method, url.path))
            number = len(github.requests)

        fault = github.fault(number, method, f"{url.path}?{url.query}")
        if self.fails_before_acting(fault, url):
            return

        with github.lock:
            try:
                answer = github.answer(self.role, method, url, body, self.headers, fault)
                github.watch()
            except Exception as error:
                github.violations.append(f"after request {number}, {method} {url.path}: {error!r}")
                raise

        if not self.fails_after_acting(fault):
            self.reply(*answer)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = handle_any

    def fails_before_acting(self, fault, url):
        is_api = url.path.removeprefix(self.github.api_path).startswith("/repos/")
        limit = rate_limit(fault)

        if limit and is_api:
            status, headers = limit
            self.reply(status, {"message": "You have exceeded a secondary rate limit"}, headers)
        elif fault == "500":
            self.reply(500, {"message": "Server Error"})
        elif fault == "drop":
            self.hang_up()
        elif fault == "stall":
            time.sleep(1.5)
            self.hang_up()
        else:
            return False
        return True

    def fails_after_acting(self, fault):
        if callable(fault):
            fault()
            self.hang_up()
        elif fault == "drop-after":
            self.hang_up()
        elif fault == "502-after":
            self.reply(502, {"message": "Bad Gateway"})
        else:
            return False
        return True

    def read_body(self):
        """The data, size and digest of an upload, or the JSON of any other request."""
        size = int(self.headers.get("Content-Length", 0))
        keeps_bytes = self.github.keeps_bytes or size < CHUNK

        data = b""
        digest = hashlib.sha256()
        for chunk in self.chunks(size):
            digest.update(chunk)
            if keeps_bytes:
                data += chunk

        if self.role != "uploads":
            return json.loads(data) if data else None

        if "Content-Type" not in self.headers or "Content-Length" not in self.headers:
            self.github.violations.append("an upload has no type or length")
        return {"data": data, "size": size, "digest": "sha256:" + digest.hexdigest()}

    def chunks(self, size):
        for start in range(0, size, CHUNK):
            wanted = min(CHUNK, size - start)
            chunk = self.rfile.read(wanted)
            if len(chunk) < wanted:
                raise ConnectionError
            yield chunk

    def hang_up(self):
        self.close_connection = True

    def reply(self, status, body, headers=None):
        if isinstance(body, bytes):
            kind = "application/octet-stream"
            data = body
        else:
            kind = "application/json"
            data = b"" if body is None else json.dumps(body).encode()
        headers = {"Content-Type": kind, "Content-Length": len(data)} | (headers or {})

        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

        if self.command != "HEAD":
            self.wfile.write(data)
