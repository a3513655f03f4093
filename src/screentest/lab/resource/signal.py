"""The kind `signal`: its version is its source's `news`, so a parent can start a build with no poll."""

from screentest.concourse.protocol import ResourceSource, Version


def check(source: ResourceSource, last: Version | None) -> list[Version]:
    return [{"news": source.news}]
