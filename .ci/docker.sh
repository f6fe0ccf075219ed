#!/usr/bin/env bash
# Installs Docker and gVisor on Debian, starts a private daemon that touches no network setting, and builds the
# sandbox's image from Debian's packages, so that no image registry is needed. Needs root.
#
#   .ci/docker.sh start DIR    then: export DOCKER_HOST=unix://DIR/docker.sock
#   .ci/docker.sh stop DIR
set -euo pipefail
folder=$2
export DOCKER_HOST="unix://$folder/docker.sock"

if [ "$1" = stop ]; then
    pid=$(cat "$folder/pid")
    kill "$pid"
    timeout 30 tail --pid="$pid" -f /dev/null
    exit
fi

if ! command -v dockerd > /dev/null || ! command -v runsc > /dev/null || ! command -v mmdebstrap > /dev/null; then
    apt-get update -qq || true  # one unreachable source must not stop the others from serving
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends docker.io runsc mmdebstrap > /dev/null
fi

mkdir -p "$folder"
cat > "$folder/daemon.json" << END
{
  "hosts": ["$DOCKER_HOST"], "pidfile": "$folder/pid", "data-root": "$folder/data", "exec-root": "$folder/exec",
  "bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false,
  "runtimes": {"runsc": {"path": "$(command -v runsc)", "runtimeArgs": ["--network=none"]}}
}
END
setsid dockerd --config-file "$folder/daemon.json" > "$folder/log" 2>&1 &
timeout 60 bash -c 'until docker info > /dev/null 2>&1; do sleep 0.2; done' || { tail "$folder/log"; exit 1; }

if ! docker image inspect prm-sandbox > /dev/null 2>&1; then
    root="$folder/root"
    mmdebstrap --quiet --variant=extract --include=python3,python3-numpy,libc-bin bookworm "$root"
    # Extracting runs no package's set-up, which would link these libraries and compile the modules.
    (cd "$root"/usr/lib/*-linux-gnu && ln -s blas/libblas.so.3 lapack/liblapack.so.3 .)
    chroot "$root" /usr/bin/python3 -m compileall -q /usr/lib/python3.11 /usr/lib/python3 > /dev/null
    tar -C "$root" -c . | docker import - prm-sandbox > /dev/null
    rm -r "$root"
fi
