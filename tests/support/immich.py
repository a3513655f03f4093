"""A stand-in for Immich that answers in the shapes recorded from real servers. It is no evidence about them."""

import base64
import copy
import email
import email.policy
import hashlib
import json
import socket
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import requests

from screentest.archive.immich import PERMISSIONS

KEY = "k3y-that-must-stay-secret"
OPTIONAL = ["albumAsset.delete", "asset.update", "tag.create", "tag.asset"]
SMALL_PAGE = 3  # to make a client turn pages
NEEDS = {
    ("POST", "assets"): "asset.upload",
    ("GET", "assets"): "asset.read",
    ("DELETE", "assets"): "asset.delete",
    ("POST", "trash"): "asset.delete",
    ("POST", "search"): "asset.read",
    ("GET", "albums"): "album.read",
    ("POST", "albums"): "album.create",
    ("PATCH", "albums"): "album.update",
    ("PUT", "albums"): "albumAsset.create",
    ("DELETE", "albums"): "albumAsset.delete",
    ("PUT", "assets"): "asset.update",
    ("PATCH", "assets"): "asset.update",
    ("PUT", "tags"): "tag.create",
}


@dataclass
class Account:
    """A test's own view of a server, real or not, apart from the client under test."""

    url: str
    key: str

    @property
    def env(self):
        return {"IMMICH_URL": self.url, "IMMICH_API_KEY": self.key}

    def call(self, method, path, **body):
        url = f"{self.url.rstrip('/').removesuffix('/api')}/api/{path}"
        reply = requests.request(method, url, json=body or None, headers={"x-api-key": self.key}, timeout=30)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def albums_of(self, experiment):
        return [album for album in self.call("GET", "albums") if album["albumName"] == f"screentest: {experiment}"]

    def assets_in(self, album):
        """By date, as the album shows them."""
        found = self.call("POST", "search/metadata", albumIds=[album["id"]], size=1000)["assets"]["items"]
        return sorted((self.call("GET", f"assets/{item['id']}") for item in found), key=lambda a: a["fileCreatedAt"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        self.server.requests.append((self.command, self.path))
        if not self.server.intercept(self):
            self.reply(*self.answer())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with self.server.lock:
            return copy.deepcopy(self.server.answer(self.command, self.path, self.headers, body))

    def reply(self, status, content, **headers):
        data = content if isinstance(content, str | bytes) else json.dumps(content)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
        return True

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)
        return True


class StandIn(ThreadingHTTPServer):
    def __init__(self, version):
        super().__init__(("127.0.0.1", 0), Handler)
        # No later server was recorded: its search is written from its source, and the rest is as in 3.0.3.
        self.version = tuple(map(int, version.split(".")))
        self.knows_filters = self.version >= (3, 2)
        recording = "3.0.3" if self.version >= (3, 0) else version
        self.recorded = json.loads((Path(__file__).with_name("immich_replies") / f"{recording}.json").read_text())
        self.recorded["version"][1].update(zip(("major", "minor", "patch"), self.version, strict=True))
        self.searches = []
        self.account = Account(f"http://127.0.0.1:{self.server_port}", KEY)
        self.permissions = [*PERMISSIONS, "asset.delete", "asset.download", "a.permission.from.the.future"]
        self.lock, self.requests = threading.Lock(), []
        self.assets, self.albums, self.members, self.unread = {}, {}, {}, {}
        self.originals, self.tags = {}, {}
        self.jobs_paused = False
        album = self.recorded["create album"][1]
        self.user = album.get("ownerId") or album["albumUsers"][0]["user"]["id"]

    def intercept(self, handler):
        """Replace this to answer a request yourself; return True when you did."""

    def handle_error(self, *_):
        pass

    @contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        with self:
            yield self
            self.shutdown()

    def answer(self, method, path, headers, body):
        root, *parts = path.strip("/").split("/")
        if root != "api":
            return self.recorded["no /api, accept json"]
        if parts == ["server", "version"]:
            return self.recorded["version"]
        if headers["x-api-key"] != KEY:
            return self.recorded["bad key" if headers["x-api-key"] else "no key"]
        if (method, parts[0], parts[-1]) == ("GET", "assets", "original"):
            return self.download(parts[1])
        needed = "tag.asset" if parts[::2] == ["tags", "assets"] else NEEDS.get((method, parts[0]))
        if needed and needed not in self.permissions:
            return self.recorded["upload with read-only key"]
        if (method, parts) == ("POST", ["assets"]):
            return self.upload(headers["content-type"], body)
        return self.answer_json(method, parts, json.loads(body or "{}"))

    def answer_json(self, method, parts, sent):
        match method, *parts:
            case "GET", "api-keys", "me":
                return 200, {**self.recorded["key me"][1], "permissions": self.permissions}
            case "POST", "assets", "bulk-upload-check":
                return (
                    (200, {"results": list(map(self.check, sent["assets"]))})
                    if sent["assets"]
                    else self.recorded["check with empty list"]
                )
            case "GET", "assets", id:
                before = copy.deepcopy(self.assets[id])  # the sidecar is read only after the upload's reply
                self.assets[id].update({} if self.jobs_paused else self.unread.pop(id, {}))
                return 200, before
            case ("DELETE", "assets") | ("POST", "trash", "restore", "assets"):
                for id in sent["ids"]:
                    self.assets[id]["isTrashed"] = method == "DELETE"
                return 200, {"count": len(sent["ids"])}
            case "PUT" | "PATCH", "assets", id if method == "PUT" or self.version >= (3, 0):
                asset = self.assets[id]
                asset["exifInfo"]["description"] = sent.get("description", asset["exifInfo"]["description"])
                asset["visibility"] = sent.get("visibility", asset["visibility"])
                return 200, asset
            case "PUT", "tags":
                ids = [str(uuid.uuid5(uuid.NAMESPACE_URL, value)) for value in sent["tags"]]
                self.tags.update(zip(ids, sent["tags"], strict=True))
                return 200, [{"id": id, "value": self.tags[id]} for id in ids]
            case "PUT" | "DELETE", "tags", id, "assets":
                for asset in map(self.assets.get, sent["ids"]):
                    others = [tag for tag in asset["tags"] if tag["value"] != self.tags[id]]
                    asset["tags"] = others + [{"value": self.tags[id]}] * (method == "PUT")
                return 200, [{"id": asset, "success": True} for asset in sent["ids"]]
            case "GET", "albums":
                return 200, list(reversed(self.albums.values()))
            case "POST", "albums":
                id, now = str(uuid.uuid4()), datetime.now(UTC).isoformat()
                self.albums[id] = {
                    **self.recorded["create album"][1],
                    "description": "",
                    **sent,
                    "id": id,
                    "createdAt": now,
                }
                self.members[id] = set()
                return 201, self.albums[id]
            case _, "albums", id, *_ if id not in self.albums:
                return self.recorded["get missing album"]
            case "PATCH", "albums", id:
                self.albums[id].update(sent, updatedAt=datetime.now(UTC).isoformat())
                return 200, self.albums[id]
            case "PUT", "albums", id, "assets":
                errors = {
                    a: "duplicate" if a in self.members[id] else "no_permission" * (a not in self.assets)
                    for a in sent["ids"]
                }
                added = [asset for asset, error in errors.items() if not error]
                self.members[id].update(added)
                if added and not self.albums[id].get("albumThumbnailAssetId"):
                    self.albums[id]["albumThumbnailAssetId"] = added[0]
                return 200, [{"id": a, "success": not e, **({"error": e} if e else {})} for a, e in errors.items()]
            case "DELETE", "albums", id, "assets":
                held, self.members[id] = self.members[id], self.members[id] - set(sent["ids"])
                absent = {"success": False, "error": "not_found"}
                return 200, [{"id": a, **({"success": True} if a in held else absent)} for a in sent["ids"]]
            case "POST", "search", "metadata":
                self.searches.append(sent)
                is_filtered = self.knows_filters and sent.keys() & {"filter", "cursor"}
                return self.search_by_filter(sent) if is_filtered else self.search_by_page(sent)
        return 404, {"message": f"Cannot {method}"}

    def search_by_page(self, sent):
        """A field that it does not know is ignored, and then it lists the whole library."""
        among = self.members[sent["albumIds"][0]] if "albumIds" in sent else self.assets
        ids = sorted(id for id in among if not self.assets[id]["isTrashed"])
        if self.version < (3, 0):  # from its source: it searches the timeline alone
            ids = [id for id in ids if self.assets[id].get("visibility") != "archive"]
        page, size = sent.get("page", 1), SMALL_PAGE if "page" in sent else sent["size"]
        items = [self.assets[id] for id in ids[(page - 1) * size : page * size]]
        found = {"items": items, "nextPage": str(page + 1) if page * size < len(ids) else None}
        return 200, {"assets": found | ({"nextCursor": None} if self.knows_filters else {})}

    def search_by_filter(self, sent):
        if sent.keys() & {"albumIds", "page"}:
            return 400, {"message": "Validation failed"}
        with_trash = sent["filter"].get("trashedAt") != {"eq": None}
        among = self.members[sent["filter"]["albumIds"]["any"][0]]
        ids = sorted(id for id in among if with_trash or not self.assets[id]["isTrashed"])
        start = int(sent.get("cursor", "from 0").removeprefix("from "))
        stop = start + SMALL_PAGE
        items, cursor = [self.assets[id] for id in ids[start:stop]], f"from {stop}" if stop < len(ids) else None
        return 200, {"assets": {"items": items, "nextPage": None, "nextCursor": cursor}}

    def download(self, id):
        if "asset.download" not in self.permissions:
            return 403, {"message": "Missing required permission: asset.download"}
        if id in self.assets and id in self.originals:
            return 200, self.originals[id]
        if self.recorded["version"][1]["major"] < 3:  # not recorded: assumed to be as for a missing album
            return 400, {"message": "Not found or no asset.download access"}
        return 404, {"message": "Not Found"}

    def holding(self, checksum):
        return next((asset for asset in self.assets.values() if asset["checksum"] == checksum), None)

    def check(self, item):
        if asset := self.holding(base64.b64encode(bytes.fromhex(item["checksum"])).decode()):
            return {
                "id": item["id"],
                "action": "reject",
                "reason": "duplicate",
                "assetId": asset["id"],
                "isTrashed": asset["isTrashed"],
            }
        return {"id": item["id"], "action": "accept"}

    def upload(self, content_type, body):
        form = email.message_from_bytes(
            f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=email.policy.HTTP
        )
        parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
        if "deviceId" not in parts and self.recorded["no device fields"][0] == 400:
            return self.recorded["no device fields"]
        name, content = parts["assetData"].get_filename(), parts["assetData"].get_payload(decode=True)
        if name.endswith((".wav", ".flac")):
            return self.recorded["type wav"]
        checksum = base64.b64encode(hashlib.sha1(content).digest()).decode()
        if asset := self.holding(checksum):
            return 200, {"status": "duplicate", "id": asset["id"]}
        id, template = str(uuid.uuid4()), self.recorded["after jobs sidecar"][1]
        own = {"id": id, "ownerId": self.user, "checksum": checksum, "originalFileName": name, "tags": []}
        own["visibility"] = parts["visibility"].get_payload() if "visibility" in parts else "timeline"
        self.assets[id] = {**template, **own, "exifInfo": {"description": "", "exifImageWidth": None}}
        self.originals[id] = content
        sidecar = ElementTree.fromstring(parts["sidecarData"].get_payload(decode=True))
        self.unread[id] = {
            "exifInfo": {**template["exifInfo"], "description": sidecar.findtext(".//{*}description//{*}li")},
            "tags": [{"value": tag.text} for tag in sidecar.iterfind(".//{*}TagsList//{*}li")],
            "fileCreatedAt": sidecar.findtext(".//{*}DateTimeOriginal"),
        }
        return 201, {"id": id, "status": "created"}
