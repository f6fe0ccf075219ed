# The factory, for GPUs. Build it from the repository's root. Code runs behind the local wall, or in a sandbox service.
# torch and vLLM bring their own CUDA libraries; gcc is for Triton. Ray and vLLM have no build for Python 3.15 yet.
FROM python:3.14-slim
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libseccomp2 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /source/
COPY prm_factory /source/prm_factory
COPY sandbox /source/sandbox
COPY tasks /source/tasks
COPY verifiers /source/verifiers
RUN pip install --no-cache-dir '/source[vllm,ray,train]' && rm -r /source
ENV HOME=/data HF_HOME=/data/huggingface USER=factory VLLM_NO_USAGE_STATS=1
WORKDIR /data
ENTRYPOINT ["prm-factory"]
