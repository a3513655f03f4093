"""ComfyUI's HTTP API. Every request has a timeout, and no error repeats a secret."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from screentest.errors import ServiceFailed
from screentest.masking import without_credentials
from screentest.render.address import Address
from screentest.store.records import HostFile

log = logging.getLogger(__name__)
T = TypeVar("T")
Json = dict[str, Any]

_CONNECT_S, READ_S = 5.0, 30.0
_SLOW_HOST_FACTOR = 6  # a host that takes connections is probably busy, so it gets longer


class HostSilent(ServiceFailed):
    """No answer came. The request may or may not have been carried out."""


class HostSlow(HostSilent):
    pass


class HostUnreachable(HostSilent):
    pass


class CutShort(ServiceFailed):
    """A download ended early."""


@dataclass(frozen=True)
class Queue:
    running: list[str]
    pending: list[str]

    @property
    def jobs(self) -> set[str]:
        return {*self.running, *self.pending}


class Client:
    def __init__(self, address: Address, wait_s: float = 300) -> None:
        self.address, self.url, self.wait_s = address, address.url, wait_s
        self.ca_file = address.ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
        self._session = requests.Session()
        self._session.headers.update(address.headers)
        self._session.trust_env = not address.is_local  # a proxy cannot reach this machine's loopback
        self.on_silence: Callable[[float, float, str], None] = lambda seconds, limit_s, why: None

    def patiently(self, action: Callable[[], T]) -> T:
        """Repeat `action`, which must be safe to repeat, for as long as a silent host is worth waiting for."""

        def error_of(state: RetryCallState) -> BaseException | None:
            return state.outcome.exception() if state.outcome else None

        def limit_s(state: RetryCallState) -> float:
            return self.wait_s * (_SLOW_HOST_FACTOR if isinstance(error_of(state), HostSlow) else 1)

        def announce(state: RetryCallState) -> None:
            if state.attempt_number == 1:
                log.warning("%s Trying again for up to %.0f s.", error_of(state), limit_s(state))
            self.on_silence(state.seconds_since_start or 0, limit_s(state), str(error_of(state)))

        return Retrying(
            retry=retry_if_exception_type(HostSilent),
            stop=lambda state: (state.seconds_since_start or 0) >= limit_s(state),
            wait=wait_exponential(0.1, max=2),
            before_sleep=announce,
            reraise=True,
        )(action)

    def request(
        self,
        method: str,
        path: str,
        *,
        allow: tuple[int, ...] = (),
        timeout_s: float | None = None,
        **options: Any,
    ) -> requests.Response:
        """The reply, if its status is 200 or in `allow`."""
        options["params"] = {**self.address.query, **options.get("params", {})}
        timeout_s = timeout_s or READ_S
        timeout = (min(_CONNECT_S, timeout_s), timeout_s)
        # `from None`: the messages of requests hold the query string, where a token may be.
        try:
            reply = self._session.request(
                method,
                self.url + path,
                timeout=timeout,
                allow_redirects=False,
                verify=self.ca_file or True,
                **options,
            )
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE" not in str(error) and "WRONG_VERSION" not in str(error):
                raise HostUnreachable(f"The host {self.url} is unreachable: TLS broke off.") from None
            raise ServiceFailed(
                f"TLS with the host {self.url} failed. Check that it speaks https, and pass --ca-file "
                "if its certificate is not publicly signed."
            ) from None
        except requests.ReadTimeout:
            raise HostSlow(f"The host {self.url} is slow: no answer to {path} in {timeout_s:.0f} s.") from None
        except requests.RequestException:
            raise HostUnreachable(f"The host {self.url} is unreachable. Is ComfyUI running there?") from None
        if reply.status_code != 200 and reply.status_code not in allow:
            reply.close()
            raise self._refusal(path, reply)
        return reply

    def _refusal(self, path: str, reply: requests.Response) -> ServiceFailed:
        status = reply.status_code
        said = f"The host {self.url} answered {path} with HTTP {status}"
        if status in (429, 502, 503, 504) or 520 <= status <= 530:
            return HostUnreachable(f"{said}: ComfyUI is unreachable behind its proxy.")
        if status in (401, 403, 407):
            return ServiceFailed(f"{said}. Give credentials in the URL, or in COMFYUI_HEADER as `Name: value`.")
        if reply.is_redirect:
            target = without_credentials(reply.headers["location"]).partition("?")[0]
            return ServiceFailed(f"{said}, a redirect to {target}. Give the final address as the host.")
        if status == 413:
            return ServiceFailed(f"{said}: the upload is too large for it or its proxy. Put the file on the host.")
        return ServiceFailed(f"{said}. Check that the URL, with any path prefix, leads to ComfyUI.")

    def json_of(self, reply: requests.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise ServiceFailed(f"{self.url} does not answer like ComfyUI. Check the URL and its path.") from None

    def get(self, path: str, timeout_s: float | None = None) -> Any:
        return self.json_of(self.request("GET", path, timeout_s=timeout_s))

    def get_optional(self, path: str) -> Any:
        """None where the route is missing, as on older hosts and behind strict proxies."""
        reply = self.request("GET", path, allow=(401, 403, 404, 405, 500))
        is_json = reply.ok and "json" in reply.headers.get("content-type", "")
        return self.json_of(reply) if is_json else None

    def submit(self, body: Json) -> Json:
        """The host's answer: with `error` if it refused the graph, and `node_errors` if it dropped a part."""
        reply = self.request("POST", "/prompt", json=body, allow=(400, 500))
        if reply.status_code == 500:
            return {"error": {"message": "the host crashed while reading the graph (HTTP 500)"}}
        return dict(self.json_of(reply))

    def history(self, prompt_id: str) -> Json | None:
        entry: Json | None = self.get(f"/history/{prompt_id}").get(prompt_id)
        return entry

    def queue(self, timeout_s: float | None = None) -> Queue:
        queue = self.get("/queue", timeout_s)
        return Queue(*([job[1] for job in queue[name]] for name in ("queue_running", "queue_pending")))

    def cancel(self, prompt_id: str) -> None:
        """Stop this job and no other, in well under the 10 s that Concourse gives an aborted task."""
        reply = self.request("POST", f"/api/jobs/{prompt_id}/cancel", allow=(404, 405), timeout_s=2)
        if reply.ok:
            return
        self.request("POST", "/queue", json={"delete": [prompt_id]}, timeout_s=2)
        if prompt_id in self.queue(timeout_s=2).running:  # old hosts ignore the id and stop whatever runs
            self.request("POST", "/interrupt", json={"prompt_id": prompt_id}, timeout_s=2)

    def upload(self, name: str, content: bytes, type: str = "input") -> str:
        """The name that the host gave the file, which differs if `name` holds other bytes."""
        reply = self.request("POST", "/upload/image", files={"image": (name, content)}, data={"type": type})
        return str(self.json_of(reply)["name"])

    def size_of(self, file: HostFile) -> int | None:
        """None if the host has no such file."""
        reply = self.request("HEAD", "/view", params=file.model_dump(), allow=(400, 404))
        return int(reply.headers.get("content-length", 0)) if reply.ok else None

    @contextmanager
    def download(self, file: HostFile) -> Iterator[Iterator[bytes] | None]:
        """The file's bytes in pieces, or None if the host has no such file."""
        with self.request("GET", "/view", params=file.model_dump(), allow=(400, 404), stream=True) as reply:
            try:
                yield reply.iter_content(2**20) if reply.ok else None
            except requests.RequestException:
                raise CutShort(f"The download of {file.filename} from {self.url} was cut short.") from None
