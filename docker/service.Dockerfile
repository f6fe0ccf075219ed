# The sandbox service. Build it from the repository's root. Inside, each run is behind the local wall.
FROM python:3.15-slim
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /source/
COPY prm_factory /source/prm_factory
COPY sandbox /source/sandbox
COPY tasks /source/tasks
COPY verifiers /source/verifiers
RUN pip install --no-cache-dir /source && rm -r /source \
    && python -m compileall -q -x '/(test|site-packages)/' /usr/local/lib/python3.15
USER 65534:65534
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/health')"]
ENTRYPOINT ["python", "-m", "prm_sandbox", "serve", "--sandbox", "local"]
CMD ["--host", "0.0.0.0"]
