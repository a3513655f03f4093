# ComfyUI with screentest beside it. Build it at the top of a screentest checkout:
#   docker build -f deploy/comfyui/Dockerfile -t screentest-comfyui --build-arg COMFYUI_REF=TAG .
# Torch from PyPI brings its own CUDA libraries, and the driver comes from the machine.
FROM python:3.12-slim-trixie

# nvcc needs g++.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates g++ git openssh-client \
    && rm -rf /var/lib/apt/lists/*

ARG COMFYUI_REF=master
ENV COMFYUI_DIR=/opt/ComfyUI
WORKDIR $COMFYUI_DIR
RUN git clone --depth 1 --branch "$COMFYUI_REF" https://github.com/Comfy-Org/ComfyUI.git . \
    && pip install --no-cache-dir -r requirements.txt

# In an environment of its own, so that neither its libraries nor NVIDIA's wheels meet torch's.
COPY . /tmp/screentest
RUN python -m venv /opt/screentest \
    && /opt/screentest/bin/pip install --no-cache-dir -c /tmp/screentest/constraints.txt "/tmp/screentest[kernels]" \
    && ln -s /opt/screentest/bin/screentest /usr/local/bin/ \
    && install -m 755 /tmp/screentest/deploy/comfyui/entrypoint.sh /usr/local/bin/ \
    && rm -rf /tmp/screentest

EXPOSE 8188
ENTRYPOINT ["entrypoint.sh"]
CMD ["python", "main.py", "--listen", "0.0.0.0"]
