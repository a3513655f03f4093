"""The HTTP client under the generated one. It turns every failure into an error that says whether to retry."""

import ssl
from typing import Any
from urllib.parse import urlsplit

import httpx

from screentest.archive.server import Server
from screentest.errors import ServiceFailed

_MAX_QUOTED = 300


class Outage(ServiceFailed):
    """Trying again may work."""


class CutOff(Outage):
    """No reply came."""


class Refusal(ServiceFailed):
    """Trying again will not."""

    def __init__(self, problem: str, status: int = 0) -> None:
        super().__init__(problem)
        self.status = status


def _message(reply: httpx.Response) -> str:
    """Immich 2 gives a text or a list of them, Immich 3 may add `errors`, and proxies give HTML."""
    try:
        body = reply.json()
        texts = body["message"] if isinstance(body["message"], list) else [body["message"]]
        return "; ".join([*texts, *(f"{error['path']}: {error['message']}" for error in body.get("errors", []))])
    except (ValueError, LookupError, TypeError):
        return reply.reason_phrase


class Transport(httpx.Client):
    def __init__(self, server: Server) -> None:
        parts = urlsplit(server.url)
        super().__init__(
            base_url=f"{server.url}/api",
            headers={"accept": "application/json"},  # or a wrong path gives the web app, with status 200
            verify=ssl.create_default_context() if parts.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=parts.hostname not in ("localhost", "127.0.0.1", "::1"),
        )
        self._server = server

    def request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Response:
        self.cookies.clear()  # a login cookie would outrank the key
        if options.get("files"):  # the generator fixes the boundary at "+++", which a file may contain
            options["headers"].pop("Content-Type", None)
        where = f"Immich at {self._server.url}"
        try:
            reply = super().request(method, url, **options)
        except httpx.HTTPError as error:
            if "CERTIFICATE" in str(error) or "WRONG_VERSION" in str(error):
                raise Refusal(
                    f"TLS with {where} failed. Check IMMICH_URL, or name its authority in SSL_CERT_FILE."
                ) from None
            how = (
                "does not answer in time"
                if isinstance(error, httpx.TimeoutException)
                else "is unreachable, or cut the connection"
            )
            raise CutOff(f"{where} {how}.") from None
        if reply.is_success:
            return reply
        status = reply.status_code
        if 300 <= status < 400:  # following would hand the key to another host, and turn a POST into a GET
            target = self._quoted(reply.headers.get("location", "").partition("?")[0])
            raise Refusal(f"{where} redirects to {target}. Set IMMICH_URL to the final address.", status)
        problem = f"{where} answered {method.upper()} {url} with HTTP {status}: {self._quoted(_message(reply))}"
        if status in (408, 429) or (status >= 500 and status not in (501, 507)):
            raise Outage(f"{problem}.")
        raise Refusal(f"{problem}.", status)

    def _quoted(self, text: str) -> str:
        return text.replace(self._server.key, "***")[:_MAX_QUOTED].rstrip(".!")
