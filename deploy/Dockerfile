# From the repository's root: docker build -f deploy/Dockerfile -t matchday .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/matchday \
    && /opt/matchday/bin/pip install --no-cache-dir --constraint constraints.txt ".[cluster,kafka]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home matchday \
    && install -d -m 700 -o matchday -g matchday /data
COPY --from=build /opt/matchday /opt/matchday
# The code is read-only, so compiled kernels are kept in /tmp.
ENV PATH=/opt/matchday/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/kernels MATCHDAY_DATA_DIR=/data
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["matchday"]
CMD ["serve", "--host", "0.0.0.0"]
