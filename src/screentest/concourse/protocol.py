"""Concourse's resource protocol: one JSON request on stdin, one JSON reply on stdout, and nothing else there."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from screentest.errors import BadInput
from screentest.masking import without_credentials

Version = dict[str, str]


class _Given(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class ResourceSource(_Given):
    kind: Literal["branches", "results", "gpus", "immich", "signal", "message"]
    repository: str = Field(default="", repr=False, validate_default=True)
    private_key: str | None = Field(default=None, repr=False)
    host_key: str | None = None
    main_branch: str = "main"
    pattern: str = ".*"
    branch: str | None = None
    url: str | None = None
    public_url: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    comfyui_header: str | None = Field(default=None, repr=False)
    lease_s: float = Field(default=300, gt=0, allow_inf_nan=False)
    watch: bool = False
    news: str = ""
    """A change of it makes Concourse check the resource."""
    notify: str | None = Field(default=None, repr=False)

    @field_validator("repository")
    @classmethod
    def _is_given(cls, repository: str, known: ValidationInfo) -> str:
        if not repository and known.data.get("kind") not in ("signal", "message"):
            raise ValueError("this kind needs one")
        return repository


class Params(_Given):
    preflight: bool = False
    acquire: list[str] = []
    release: bool = False
    store: str | None = None
    branch: str | None = None
    stopped: Literal["preflight", "lock", "render", "build", "compare", "archive"] | None = None
    how: Literal["failed", "errored", "aborted"] | None = None


class Request(BaseModel):
    source: ResourceSource
    params: Params | None = None
    version: Version | None = None


@dataclass(frozen=True)
class ResourceReply:
    version: Version
    metadata: Mapping[str, str] = field(default_factory=dict)


def build_url() -> str | None:
    """Only a get or a put is told it."""
    return without_credentials(os.environ.get("BUILD_URL", "")) or None


def _request(text: bytes) -> Request:
    try:
        return Request.model_validate_json(text)
    except ValidationError as error:  # whose own text would repeat the values
        places = ((".".join(map(str, each["loc"])) or "the request", each["msg"]) for each in error.errors())
        raise BadInput(*(f"{place}: {problem}." for place, problem in places)) from None


def serve(answer: Callable[[Request], ResourceReply | list[Version]]) -> None:
    with os.fdopen(os.dup(1), "w") as stdout:
        os.dup2(2, 1)  # for child processes and libraries too
        reply = answer(_request(sys.stdin.buffer.read()))
        document: Any = reply
        if isinstance(reply, ResourceReply):
            document = {
                "version": reply.version,
                "metadata": [{"name": k, "value": v} for k, v in reply.metadata.items()],
            }
        json.dump(document, stdout)
