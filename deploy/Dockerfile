# From the project's root:  docker build -f deploy/Dockerfile -t stream-ee .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY stream_ee stream_ee
COPY simulators simulators
RUN uv venv /opt/stream-ee \
    && uv pip install --python /opt/stream-ee --compile-bytecode -c requirements.lock ".[apprise,cluster]"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home stream-ee \
    && install -d -o stream-ee -m 700 /var/lib/stream-ee /var/cache/stream-ee
COPY --from=build /opt/stream-ee /opt/stream-ee
USER stream-ee
ENV PATH=/opt/stream-ee/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/stream-ee \
    STREAM_EE_DATA_DIR=/var/lib/stream-ee \
    STREAM_EE_HTTP=0.0.0.0:8750
VOLUME /var/lib/stream-ee /var/cache/stream-ee
EXPOSE 8750
HEALTHCHECK --start-period=90s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/readyz')"]
ENTRYPOINT ["stream-ee"]
CMD ["run"]
