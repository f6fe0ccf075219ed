# PRM_SANDBOX_TOKEN=... docker compose -f docker/compose.yaml up
# With MODEL=... and `--profile gpu`, vLLM serves that model beside the sandbox.
services:
  sandbox:
    build:
      context: ..
      dockerfile: docker/service.Dockerfile
    image: prm-sandbox-service
    environment:
      PRM_SANDBOX_TOKEN: ${PRM_SANDBOX_TOKEN:?set it to a secret}
    ports:
      - "${PRM_SANDBOX_ADDRESS:-127.0.0.1}:8080:8080"
    read_only: true
    tmpfs:
      - /tmp:size=2g,mode=1777
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    pids_limit: 8192
    init: true
    stop_grace_period: 30s
    restart: unless-stopped

  vllm:
    profiles: [gpu]
    build:
      context: ..
      dockerfile: docker/factory.Dockerfile
    image: prm-factory
    entrypoint: [vllm, serve]
    command: ["${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}", --host, 0.0.0.0, --enable-prefix-caching]
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - models:/data
    shm_size: 8g
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
    init: true
    restart: unless-stopped

volumes:
  models:
