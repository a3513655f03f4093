# One image for the tasks and for the resource type. Build it at the top of a screentest checkout:
#   docker build -f deploy/Dockerfile -t REGISTRY/screentest . && docker push REGISTRY/screentest
# For `expect` and `perception: true`, add: --build-arg 'EXTRAS=[perception]'
FROM python:3.11-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=""
COPY . /tmp/screentest
RUN pip install --no-cache-dir --constraint /tmp/screentest/constraints.txt "/tmp/screentest${EXTRAS}" \
    && install -D -m 755 -t /opt/resource /tmp/screentest/deploy/resource/* \
    && rm -rf /tmp/screentest
