"""The Concourse side: the lint of pipelines, the resource protocol, and `fly`."""
