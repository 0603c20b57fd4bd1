# Two targets: `serving`, the default, has no torch; `training` adds it for `train` and `few-shot`.
FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home triage && install -d -o triage /data
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
RUN --mount=type=bind,target=/source,rw pip install --constraint /source/constraints.txt '/source[apprise,s3]'
ENV TRIAGE_DATA_DIR=/data TRIAGE_METRICS_HOST=0.0.0.0 TRIAGE_LOG_FORMAT=json
EXPOSE 9478
HEALTHCHECK --interval=15s --timeout=15s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9478/readyz')"]
ENTRYPOINT ["crisis-triage"]
CMD ["worker"]

FROM base AS training
RUN apt-get update && apt-get install -y --no-install-recommends wordnet-base \
    && rm -rf /var/lib/apt/lists/*
# uv knows where torch's CPU build is, which is some gigabytes smaller than the default.
RUN --mount=type=bind,target=/source,rw \
    pip install uv==0.14.0 \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend cpu \
        --constraint /source/constraints.txt --requirement /source/pyproject.toml --extra train \
    && pip uninstall --yes uv
USER 10001
RUN crisis-triage places

FROM base AS serving
USER 10001
# Builds the gazetteer's index, so that no container has to.
RUN crisis-triage places
