# PRM_SANDBOX_TOKEN=... docker compose -f docker/compose.yaml up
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
