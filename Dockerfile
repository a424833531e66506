FROM python:3.12-slim

COPY . /source
RUN pip install --no-cache-dir "/source[postgres]" \
    && useradd --uid 10001 --create-home truehit \
    && install -d -o truehit -m 700 /data /models

USER 10001
# The container's own network is all that this opens. Who can reach it is decided where the port is published.
ENV TRUEHIT_HOST=0.0.0.0 TRUEHIT_DATA_DIR=/data TRUEHIT_MODELS_DIR=/models HF_HOME=/models/downloads
VOLUME /data /models
EXPOSE 8787
HEALTHCHECK --start-period=10s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8787/healthz')"]

ENTRYPOINT ["truehit"]
CMD ["serve"]
