"""A stand-in for GitHub's releases on loopback, with the service's known quirks. It can fail any request."""

import contextlib
import datetime
import hashlib
import html
import http.server
import itertools
import json
import re
import threading
import time
from urllib.parse import parse_qs, quote, unquote, urlsplit

import openapi
from support import serving

TOKEN = "secret-token-0123456789"
REPO = "acme/libs"
# Before the request takes effect, and after.
FAULTS = ["500", "drop", "stall", "retry-after", "reset", "secondary", "502-after", "drop-after", "starter", "corrupt"]


def now(days_ago=0):
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days=days_ago)).strftime(
        "%Y-%m-%dT%H:%M:%SZ"
    )


def invalid(resource, code, field, message=""):
    return 422, {
        "message": "Validation Failed",
        "documentation_url": "",
        "errors": [{"resource": resource, "code": code, "field": field, "message": message}],
    }


class GitHub(contextlib.ExitStack):
    def __init__(self, api_path=""):
        super().__init__()
        self.releases, self.tags, self.requests, self.violations = [], {}, [], []
        self.private = self.immutable = False
        self.digests = self.keeps_bytes = True
        self.permissions = {"admin": False, "push": True, "pull": True}
        self.may_write, self.latest, self.most_assets = True, None, 1000
        # Called with a request's number, method and path. It returns a fault, or a function to run after the request.
        self.fault = lambda *_: None
        self.watch = lambda: None
        self.lock, self.ids, self.api_path = threading.RLock(), itertools.count(1), api_path
        self.web, self.uploads, self.storage = (
            self.enter_context(serving(self.handler(role))) for role in ("web", "uploads", "storage")
        )
        self.api = self.web + api_path
        self.env = {"GITHUB_API_URL": self.api, "GITHUB_SERVER_URL": self.web, "GITHUB_TOKEN": TOKEN}

    def add_release(self, tag, **fields):
        release = {
            "id": next(self.ids),
            "tag_name": tag,
            "name": tag,
            "body": "",
            "draft": False,
            "prerelease": False,
            "target_commitish": "main",
            "created_at": now(),
            "assets": [],
        } | fields
        self.releases.append(release)
        return release

    def add_asset(self, release, name, data, **fields):
        asset = {
            "id": next(self.ids),
            "name": name,
            "data": data,
            "size": len(data),
            "digest": "sha256:" + hashlib.sha256(data).hexdigest(),
            "state": "uploaded",
            "created_at": now(),
        } | fields
        release["assets"].append(asset)
        return asset

    def published(self, tag):
        return next((release for release in self.releases if release["tag_name"] == tag and not release["draft"]), None)

    def public(self):
        """All that a visitor can download, by tag and name."""
        return {
            r["tag_name"]: {a["name"]: a["data"] for a in r["assets"] if a["state"] == "uploaded"}
            for r in self.releases
            if not r["draft"]
        }

    def state(self):
        """Everything but ids and times."""
        releases = [
            (
                r["tag_name"],
                r["draft"],
                r["prerelease"],
                r["body"],
                sorted((a["name"], a["state"], a["digest"]) for a in r["assets"]),
            )
            for r in self.releases
        ]
        return sorted(releases), self.tags, self.latest

    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]

    def asset_json(self, release, asset):
        tag = f"untagged-{release['id']}" if release["draft"] else release["tag_name"]
        links = {
            "url": f"{self.api}/repos/{REPO}/releases/assets/{asset['id']}",
            "browser_download_url": f"{self.web}/{REPO}/releases/download/{tag}/{quote(asset['name'])}",
        }
        return (
            openapi.skeleton("release-asset")
            | asset
            | links
            | {"data": None, "digest": asset["digest"] if self.digests else None}
        )

    def release_json(self, release):
        links = {"upload_url": f"{self.uploads}/repos/{REPO}/releases/{release['id']}/assets{{?name,label}}"}
        return (
            openapi.skeleton("release")
            | release
            | links
            | {"assets": [self.asset_json(release, a) for a in release["assets"] if a["state"] == "uploaded"]}
        )

    def page(self, items, path, query):
        size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = (
            {"Link": f'<{self.api}{path}?per_page={size}&page={number + 1}>; rel="next"'}
            if len(items) > size * number
            else {}
        )
        return 200, items[size * (number - 1) : size * number], link

    def save(self, release, fields):
        new = release | {key: value for key, value in fields.items() if key != "make_latest"}
        if not new["draft"]:
            if self.published(new["tag_name"]) not in (None, release):
                return invalid("Release", "already_exists", "tag_name")
            self.tags.setdefault(new["tag_name"], new["target_commitish"])
            if release["draft"] and not new["prerelease"] and fields.get("make_latest", "true") != "false":
                self.latest = new["tag_name"]
        release.update(new)

    def upload(self, release, name, body, fault):
        name = re.sub(r"(\.|[^A-Za-z0-9_+@-])+", ".", name).strip(".")
        if self.immutable and not release["draft"]:
            return 422, {"message": "Cannot upload assets to an immutable release."}
        if any(asset["name"].lower() == name.lower() for asset in release["assets"]):
            return invalid("ReleaseAsset", "already_exists", "name")
        if not 0 < body["size"] < 2**31:
            return invalid("ReleaseAsset", "custom", "size")
        if len(release["assets"]) >= self.most_assets:
            return invalid("ReleaseAsset", "custom", "file_count", "file_count limited to 1000 assets per release")
        if fault == "starter":
            self.add_asset(release, name, b"", state="starter", size=body["size"], digest=None)
            return 502, {"message": "Bad Gateway"}
        asset = (
            self.add_asset(release, name, body["data"][::-1])
            if fault == "corrupt"
            else self.add_asset(release, name, **body)
        )
        return 201, self.asset_json(release, asset)

    def rest(self, method, path, query, body, headers, fault):
        route, has_token = (
            unquote(path).removeprefix(f"/repos/{REPO}"),
            headers.get("Authorization", "").endswith(TOKEN),
        )
        number = int(found[0]) if (found := re.findall(r"/(\d+)(?:/assets)?$", route)) else None
        release = next(
            (r for r in self.releases if r["id"] == number or any(a["id"] == number for a in r["assets"])), None
        )
        if "Authorization" in headers and not has_token or method != "GET" and not has_token:
            return 401, {"message": "Bad credentials"}
        if not path.startswith(f"/repos/{REPO}") or self.private and not has_token:
            return 404, {"message": "Not Found"}
        if method != "GET" and not self.may_write:
            return 403, {"message": "Resource not accessible by integration"}
        match method, route.split("/")[1:]:
            case "GET", []:
                return 200, openapi.skeleton("full-repository") | {
                    "private": self.private,
                    "permissions": self.permissions,
                }
            case "GET", ["git", "ref", "tags", *tag] if "/".join(tag) in self.tags:
                sha = self.tags["/".join(tag)]
                return 200, openapi.skeleton("git-ref") | {
                    "object": {
                        "type": "tag" if sha.startswith("tag") else "commit",
                        "sha": sha.ljust(40, "0")[:40],
                        "url": "",
                    }
                }
            case "GET", ["git", "tags", sha]:
                target = next(value for value in self.tags.values() if value.startswith(sha))
                return 200, openapi.skeleton("git-tag") | {"object": {"type": "commit", "sha": target[3:], "url": ""}}
            case "GET", ["releases"]:
                return self.page(
                    [
                        self.release_json(r)
                        for r in sorted(self.releases[::-1], key=lambda r: not r["draft"])
                        if has_token or not r["draft"]
                    ],
                    path,
                    query,
                )
            case "GET", ["releases", "tags", *tag] if self.published("/".join(tag)):
                return 200, self.release_json(self.published("/".join(tag)))
            case "POST", ["releases", "generate-notes"]:
                return 200, {"name": "", "body": ""}
            case "POST", ["releases"]:
                release = self.add_release(body["tag_name"], draft=True)
                refusal = self.save(release, {"draft": False} | body)
                self.releases.remove(release) if refusal else None
                return refusal or (201, self.release_json(release))
            case _, ["releases", "assets", _] if release:
                asset = next(asset for asset in release["assets"] if asset["id"] == number)
                if method == "GET" and "octet-stream" in headers.get("Accept", ""):
                    return 302, None, {"Location": f"{self.storage}/{number}?signature=hidden"}
                if method == "DELETE":
                    return 204, release["assets"].remove(asset)
                if body and any(
                    other["name"].lower() == body["name"].lower() and other is not asset for other in release["assets"]
                ):
                    return invalid("ReleaseAsset", "already_exists", "name")
                asset.update(body or {})
                return 200, self.asset_json(release, asset)
            case "GET", ["releases", _, "assets"] if release:
                return self.page([self.asset_json(release, asset) for asset in release["assets"]], path, query)
            case "POST", ["releases", _, "assets"] if release:
                return self.upload(release, query["name"], body, fault)
            case "PATCH", ["releases", _] if release:
                return self.save(release, body) or (200, self.release_json(release))
            case "DELETE", ["releases", _] if release:
                return 204, self.releases.remove(release)
        return 404, {"message": "Not Found"}

    def site(self, path):
        kind, _, rest = unquote(path).removeprefix(f"/{REPO}/releases/").partition("/")
        tag, _, name = rest.rpartition("/") if kind == "download" else (rest, "", "")
        release = None if self.private else self.published(tag)
        assets = [asset for asset in (release or {}).get("assets", []) if asset["state"] == "uploaded"]
        if kind == "expanded_assets" and release:
            links = (
                f'<li><a href="/{REPO}/releases/download/{tag}/{html.escape(a["name"])}" rel="nofollow">{html.escape(a["name"])}</a></li>'
                for a in assets
            )
            return 200, f"<ul>{''.join(links)}</ul>".encode(), {"Content-Type": "text/html"}
        found = [asset for asset in assets if asset["name"] == name]
        return (302, None, {"Location": f"{self.storage}/{found[0]['id']}?signature=hidden"}) if found else (404, b"")

    def graphql(self, query):
        """As much as `gh release` asks."""
        if "__type" in query:
            return 200, {"data": {"Release": {"fields": []}}}
        nodes = [
            {
                "name": r["name"],
                "tagName": r["tag_name"],
                "isDraft": r["draft"],
                "isLatest": r["tag_name"] == self.latest,
                "isPrerelease": r["prerelease"],
                "createdAt": r["created_at"],
            }
            for r in self.releases
        ]
        return 200, {
            "data": {
                "repository": {"releases": {"nodes": nodes, "pageInfo": {"hasNextPage": False}}}
                if "releases(" in query
                else {"release": None}
            }
        }

    def answer(self, role, method, url, body, headers, fault):
        path, query = (
            url.path.removeprefix(self.api_path),
            {key: values[0] for key, values in parse_qs(url.query).items()},
        )
        if role == "storage":
            self.violations += ["the token reached the storage host"] * ("Authorization" in headers)
            found = [asset for release in self.releases for asset in release["assets"] if f"/{asset['id']}" == path]
            return (200, found[0]["data"]) if found else (404, b"")
        if path == "/graphql":
            return self.graphql(body["query"])
        if not path.startswith("/repos/"):
            return self.site(path)
        if (role == "uploads") != (method == "POST" and path.endswith("/assets")):
            self.violations.append(f"{method} {path} went to the wrong host")
        status, reply, *more = self.rest(method, path, query, body, headers, fault)
        self.violations += openapi.violations(method, path, query, None if role == "uploads" else body, status, reply)
        return status, reply, *more

    def handler(self, role):
        server = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def log_message(self, *_):
                pass

            def read_body(self):
                size, data, digest = int(self.headers.get("Content-Length", 0)), b"", hashlib.sha256()
                for start in range(0, size, 1 << 20):
                    chunk = self.rfile.read(min(1 << 20, size - start))
                    if len(chunk) < min(1 << 20, size - start):
                        raise ConnectionError
                    digest.update(chunk)
                    data += chunk if server.keeps_bytes or size < 1 << 20 else b""
                if role == "uploads":
                    server.violations += ["an upload has no type or length"] * (
                        not {"content-type", "content-length"} <= {name.lower() for name in self.headers}
                    )
                    return {"data": data, "size": size, "digest": "sha256:" + digest.hexdigest()}
                return json.loads(data) if data else None

            def handle_any(self):
                url, body, method = urlsplit(self.path), self.read_body(), self.command.replace("HEAD", "GET")
                with server.lock:
                    server.requests.append((method, url.path))
                    number = len(server.requests)
                fault = server.fault(number, method, f"{url.path}?{url.query}")
                limits = {
                    "retry-after": (429, {"Retry-After": "0"}),
                    "reset": (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()))}),
                    "secondary": (403, {}),
                }
                if fault in limits and url.path.removeprefix(server.api_path).startswith("/repos/"):
                    return self.reply(
                        limits[fault][0], {"message": "You have exceeded a secondary rate limit"}, limits[fault][1]
                    )
                if fault in ("500", "drop", "stall"):
                    time.sleep(1.5 if fault == "stall" else 0)
                    return self.reply(500, {"message": "Server Error"}) if fault == "500" else self.hang_up()
                with server.lock:
                    try:
                        answer = server.answer(role, method, url, body, self.headers, fault)
                        server.watch()
                    except Exception as error:
                        server.violations.append(f"after request {number}, {method} {url.path}: {error!r}")
                        raise
                if callable(fault):
                    fault()
                if fault == "drop-after" or callable(fault):
                    return self.hang_up()
                self.reply(*((502, {"message": "Bad Gateway"}) if fault == "502-after" else answer))

            def hang_up(self):
                self.close_connection = True

            def reply(self, status, body, headers=None):
                kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
                data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
                self.send_response(status)
                for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | (headers or {})).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data if self.command != "HEAD" else b"")

            do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = handle_any

        return Handler
