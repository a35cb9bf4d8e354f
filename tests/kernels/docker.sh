#!/bin/bash
# In a guest: starts rootless Docker, and runs the container backend's conformance tests on it.
set -eu
socket=/run/user/1000/docker.sock

modprobe --all overlay tun
chmod 666 /dev/net/tun
touch /etc/resolv.conf
as-user /usr/share/docker.io/contrib/dockerd-rootless.sh --bridge=none --iptables=false \
    >/var/log/docker.log 2>&1 &
until grep -qs 'API listen' /var/log/docker.log; do
    kill -0 $! || { cat /var/log/docker.log && exit 1; }
    sleep 1
done

# The image has the guest's own programs.
tar -c -C / --exclude={'*docker*','containerd*',ctr,dnet,ovrouter,'rootless*',usr/lib/modules} \
    bin sbin lib lib64 usr etc/alternatives --no-recursion etc |
    as-user docker -H "unix://$socket" import - tools
as-user docker -H "unix://$socket" info --format '{{.ServerVersion}} {{.SecurityOptions}}'

as-user env WRIT_TEST_DOCKER_HOST="unix://$socket" WRIT_TEST_DOCKER_IMAGE=tools \
    WRIT_TEST_PATIENCE=300 WRIT_TEST_JOBS=2 python3 -B tests/e2e/run.py build docker_conformance
