# From the project's root, with a folder that holds a bundle or two (left out: the starters):
#   docker build -f deploy/Dockerfile --build-context bundles=FOLDER -t utterly .
ARG RELEASE=26.07

FROM scratch AS bundles
COPY app/utterly/starters/ /

# Triton Server's image has TensorRT's libraries. Only their Python bindings come from here, so
# plans are built by the very libraries that will load them.
FROM nvcr.io/nvidia/tensorrt:${RELEASE}-py3 AS bindings
RUN cp -r "$(python3 -c 'from importlib.util import find_spec; print(find_spec("tensorrt").submodule_search_locations[0])')" /bindings

FROM nvcr.io/nvidia/tritonserver:${RELEASE}-py3
COPY --from=bindings /bindings /opt/bindings/tensorrt
ENV PYTHONPATH=/opt/bindings

# The Python back end is built against the image's numpy, so that stays as it is.
ARG EXTRAS=tensorrt
RUN --mount=type=bind,target=/source \
    pip3 install --no-cache-dir "/source[${EXTRAS}]" \
    "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')" \
    && python3 -c 'import tensorrt' \
    && install -d -o 1000 -g 1000 /models
COPY --chmod=755 deploy/start.sh /usr/local/bin/utterly-start

USER 1000:1000
ENV HOME=/tmp ORT_DISABLE_TELEMETRY=1
ARG EXPORT_FLAGS="--backend tensorrt"
# hadolint ignore=SC2086
RUN --mount=type=bind,from=bundles,target=/bundles \
    find /bundles -maxdepth 2 -name config.json -printf '%h\0' > /tmp/bundles \
    && test -s /tmp/bundles \
    && xargs -0 -a /tmp/bundles utterly export -o /models ${EXPORT_FLAGS}

EXPOSE 8000 8001 8002
HEALTHCHECK --start-period=20m CMD ["curl", "-fsS", "http://127.0.0.1:8000/v2/health/ready"]
# NVIDIA's own entry point stays: it sets up CUDA for the host's driver.
# On every address the server refuses to start without UTTERLY_TOKEN or mutual TLS.
CMD ["utterly-start", "/models", "--host=0.0.0.0"]
