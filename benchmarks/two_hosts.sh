#!/usr/bin/env bash
# One catalogue across two hosts, made of network namespaces, against the same job in one process. Needs root and iproute2.
# The second host sees neither the input nor the output folder.
set -euo pipefail
bin="$(cd "$(dirname "$0")/.." && pwd)/.venv/bin"
shared="${NESTCEP_SHARED:-$(cd "$(dirname "$0")/../.." && pwd)/shared}"
work="$(mktemp -d)"
trap 'ip netns del nestcep1; ip netns del nestcep2; rm -r "$work"' EXIT
mkdir "$work/private"
cp -r "$shared"/data/cepheids/{kq-sco,ls-pup,vx-cyg} "$work/private"

ip netns add nestcep1
ip netns add nestcep2
ip link add link0 netns nestcep1 type veth peer name link0 netns nestcep2
for n in 1 2; do
    ip -n "nestcep$n" address add "10.77.0.$n/24" dev link0
    ip -n "nestcep$n" link set link0 up
    ip -n "nestcep$n" link set lo up
done

# What mpiexec calls in place of ssh. Each host has its own name and shared memory.
cat > "$work/enter" <<SCRIPT
#!/usr/bin/env bash
n="\${1##*.}"; shift
exec ip netns exec "nestcep\$n" unshare --uts --ipc --mount bash -c "hostname host\$n; mount -t tmpfs none /dev/shm
    [ \$n = 1 ] || mount -t tmpfs none $work/private; \$*"
SCRIPT
chmod +x "$work/enter"

cd "$work"
job=("$bin/nestcep" cepheid private/*/star.toml --json --jobs 1)
"${job[@]}" --out private/serial > serial.json
ip netns exec nestcep1 "$bin/mpiexec" -launcher rsh -launcher-exec "$work/enter" -iface link0 \
    -genv FI_PROVIDER tcp -genv UCX_TLS tcp -hosts 10.77.0.1,10.77.0.2 -n 2 "${job[@]}" --out private/hosts > hosts.json
cmp serial.json hosts.json
echo "Two hosts gave the serial result. The second sent $(ip netns exec nestcep2 cat /sys/class/net/link0/statistics/tx_bytes) bytes."
