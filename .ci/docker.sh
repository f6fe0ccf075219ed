#!/usr/bin/env bash
# Installs Docker and gVisor on Debian, starts a private daemon that touches no network setting, and builds the
# sandbox's image from Debian's and conda-forge's packages, so that no image registry is needed. Needs root and
# micromamba.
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
    version=$(sed -n 's/^FROM python:\(.*\)-slim$/\1/p' "$(dirname "$0")/../docker/sandbox.Dockerfile")
    mmdebstrap --quiet --variant=extract --include=libc6,libstdc++6 bookworm "$root"
    micromamba create --quiet --yes --always-copy --prefix "$root/usr/local" --channel conda-forge "python=$version"
    "$root/usr/local/bin/python3" -m pip install --quiet numpy
    "$root/usr/local/bin/python3" -m compileall -q -x '/(test|site-packages)/' "$root/usr/local/lib/python$version"
    tar -C "$root" -c . | docker import - prm-sandbox > /dev/null
    rm -r "$root"
fi
