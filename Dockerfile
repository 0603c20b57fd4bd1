FROM python:3.11-slim
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt /source
RUN useradd --uid 10001 --create-home triage && install -d -o triage /data
USER triage
ENV TRIAGE_DATA_DIR=/data TRIAGE_METRICS_HOST=0.0.0.0
ENTRYPOINT ["crisis-triage"]
CMD ["worker"]
