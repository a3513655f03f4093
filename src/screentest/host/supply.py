"""Finds the entry that a pack should be installed from: in the cache, or else by fetching and building."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from screentest.errors import BadInput
from screentest.host import binaries, build, gpu, source, toolkit, tree
from screentest.host.cache import Cache, CacheEntry, CacheKey, CacheRecord, first_whole
from screentest.host.manifest import ListedPack
from screentest.host.python import Python
from screentest.host.system import is_windows

log = logging.getLogger(__name__)


def archs_of(pack: ListedPack) -> list[str]:
    return pack.arch or gpu.detected_archs()


@dataclass
class Supply:
    cache: Cache
    python: Callable[[], Python]

    def fetched(self, url: str, ref: str | None) -> CacheEntry:
        """A whole commit id that the cache holds needs no network."""
        if ref and ref.isalnum() and (entry := self.cache.get(CacheKey(commit=ref.lower()))):
            return entry
        with self.cache.scratch() as scratch:
            key = CacheKey(commit=source.fetch(url, ref, scratch / "checkout"))
            if entry := self.cache.get(key):
                return entry
            folder = tree.copy(scratch / "checkout", scratch / "pack")
            return self.cache.put(folder, CacheRecord(key=key, files=tree.checksums(folder)))

    def cached(self, pack: ListedPack, commit: str) -> CacheEntry | None:
        """Find a build that works here, whichever compiler made it: a new container may have none, or a newer glibc."""

        def works(entry: CacheEntry) -> bool:
            key = entry.record.key
            return (
                key.recipe == pack.recipe
                and (not key.cuda or archs_of(pack) in (key.archs, []))
                and binaries.host_has(entry.record.glibc_needed)
                and (not key.abi or key.abi == self.python().abi)
            )

        return first_whole(filter(works, self.cache.entries(commit)))

    def made(self, pack: ListedPack, fetched: CacheEntry) -> CacheEntry:
        """Find or make a build for this very toolkit and glibc."""
        system = build.system_of(pack, fetched.folder)
        key = CacheKey(commit=fetched.record.key.commit, recipe=pack.recipe)
        if system != "none":
            if is_windows():
                raise BadInput("its kernels are built only on Linux. Pass --build none to install it as it is shipped.")
            if not (archs := archs_of(pack)):
                raise BadInput("it has kernels, and nvidia-smi shows no GPU. Name the architecture, as in --arch 86.")
            if not toolkit.find() and (entry := self.cached(pack, key.commit)):
                return entry
            key.archs, key.cuda, key.glibc = archs, toolkit.require().version, binaries.host_glibc()
            key.abi = self.python().abi if system == "torch" else None
        if (entry := self.cache.get(key)) and binaries.host_has(entry.record.glibc_needed):
            return entry
        with self.cache.scratch() as scratch:
            folder, record = tree.copy(fetched.folder, scratch / "pack"), CacheRecord(key=key, files={})
            if system == "none":
                if not is_windows():  # which loads no .so, and has no readelf
                    record.kernels = build.inspect_shipped(folder, archs_of(pack), toolkit.find(), record.warnings)
                if not pack.build and any(name.endswith(".cu") for name in fetched.record.files):
                    record.warnings.append("its CUDA sources are not built. Pass --source FOLDER, or --build none.")
            else:
                log.info("Building %s for %s with CUDA %s ...", pack.name, gpu.named(key.archs), key.cuda)
                python, log_file = self.python().path if key.abi else None, self.cache.log(pack.name)
                record.kernels, record.glibc_needed = build.build(
                    pack, folder, key.archs, toolkit.require(), python, log_file, record.warnings
                )
            record.files = tree.checksums(folder)
            return self.cache.put(folder, record)
