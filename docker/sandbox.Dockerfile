# The image in which the gvisor and docker walls run programs. The runner is sent to it at start, so it holds only
# Python and the packages that programs may import.
FROM python:3.15-slim
RUN pip install --no-cache-dir numpy \
    && python -m compileall -q -x '/(test|site-packages)/' /usr/local/lib/python3.15
