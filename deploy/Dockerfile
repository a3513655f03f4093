# screentest lab files, version 2
# One image for the tasks and for the resource type. Build it at the top of a screentest checkout:
#   docker build -f deploy/Dockerfile -t REGISTRY/screentest . && docker push REGISTRY/screentest
# For `expect` and `perception: true`, add: --build-arg 'EXTRAS=[perception]'
ARG BASE=python:3.11-slim-trixie

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends binutils
ARG EXTRAS=""
COPY . /tmp/screentest
RUN pip install --no-cache-dir --root /out --constraint /tmp/screentest/constraints.txt "/tmp/screentest${EXTRAS}" \
    && install -D -m 755 -t /out/opt/resource /tmp/screentest/deploy/resource/* \
    && cd /out/usr/local/lib/python3*/site-packages \
    && find av PIL yaml -name '*.so' -exec strip --strip-debug {} + \
    && find numpy -name tests -prune -exec rm -r {} +

FROM $BASE
# Git depends on Perl and brings servers, and none of the commands that screentest runs needs either.
RUN printf 'path-exclude %s\n' '/usr/share/perl/*' '/usr/lib/*/perl/*' '/usr/lib/*/libperl*' '*/scalar' '*/git-shell' \
        '*/git-daemon' '*/git-http-*' '*/git-imap-send' > /etc/dpkg/dpkg.cfg.d/screentest \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* /etc/dpkg/dpkg.cfg.d/screentest
COPY --from=build /out /
# This proves the stripped libraries, and compiles the parts of Python that every new container would compile again.
RUN python -c "import av, cv2, PIL.Image, screentest.cli.resource, screentest.lab.branch, screentest.lab.resource"
