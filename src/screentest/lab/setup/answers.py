"""What a person tells `lab up`, and how it goes into vars.yml, where the next run finds it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from screentest.errors import BadInput, Problems
from screentest.git.repository import without_password
from screentest.lab.own_experiments import NOT_ALLOWED, is_allowed
from screentest.lab.pipelines import gpu_address
from screentest.lab.setup.host_key import parse_host_key
from screentest.render.address import Address

_IMAGE = re.compile(r"((?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?")


@dataclass(frozen=True)
class Answers:
    image: str | None = None
    gpus: list[str] = field(default_factory=list)
    target: str | None = None
    repository: str | None = None
    key: Path | None = None
    host_key: str | None = None
    immich_url: str | None = None
    no_immich: bool = False
    site_url: str | None = None
    concourse_url: str | None = None
    listen: str | None = None
    webhooks: bool = False
    notify: bool = False
    trial: bool | None = None
    trial_branch: str = "screentest-trial"
    wait_s: float = 900

    @property
    def immich(self) -> bool | None:
        return False if self.no_immich else True if self.immich_url else None

    def gpu_addresses(self) -> dict[str, Address]:
        """A GPU without a name is named after its host."""
        found: dict[str, Address] = {}
        for name, url in (
            named.groups() for each in self.gpus if (named := re.match(r"(?s)(?:([^:/?]*)=)?(.*)", each))
        ):
            address = gpu_address(url)
            name = name or re.sub(r"[^\w.]+", "-", urlsplit(address.url).netloc.removesuffix(":8188")).strip("-")
            if found.setdefault(name, address) != address:
                raise BadInput(f"Two GPUs are named {name}. Give each a name of its own: --gpu NAME=URL")
        return found

    def as_vars(self) -> dict[str, str]:
        """It raises with every answer that is unfit, before anything is written."""
        problems = Problems()
        values: dict[str, str] = {}
        if self.image and (image := _IMAGE.fullmatch(self.image)):
            values |= {"image_repository": image[1], "image_tag": image[2] or "latest"}
        elif self.image:
            problems.append("--image is not of the form REGISTRY/screentest:TAG.")
        for name, url in (("immich", self.immich_url), ("site", self.site_url), ("concourse", self.concourse_url)):
            if url and not re.fullmatch(r"https?://[^\s@?#(),']+", url):
                problems.append(f"--{name}-url is not a plain http or https address, without a login or a query.")
            elif url and name != "concourse":
                values[f"{name}_url"] = url
        if self.repository:
            values["repository"] = without_password(self.repository)
        if not is_allowed(self.trial_branch):
            problems.append(f"--trial-branch: {NOT_ALLOWED}.")
        if self.immich_url and self.no_immich:
            problems.append("Pass --immich-url or --no-immich, and not both.")
        with problems.gather():
            values |= {"host_key": parse_host_key(self.host_key)} if self.host_key else {}
        with problems.gather():
            self.gpu_addresses()
        problems.raise_if_any()
        return values
