#!/usr/bin/env bash
# Runs one of the paper's sweeps on a real two-node Slurm, in a network namespace of its own.
# Usage: tests/slurm.sh PATH_TO_SOR, as root, from the repository's root.
set -euo pipefail

sor=$1
if [ -z "${IN_NAMESPACE:-}" ]; then
    for program in slurmctld slurmd srun munged ip unshare; do
        command -v $program > /dev/null || {
            echo "$program is missing; on Debian: apt-get install slurmctld slurmd slurm-client munge iproute2" >&2
            exit 1
        }
    done
    IN_NAMESPACE=1 exec unshare --net bash "$0" "$@"
fi
unset MAKEFLAGS MFLAGS MAKELEVEL

dir=$(mktemp -d)
chmod 755 "$dir"
stop() {
    cat "$dir"/*.pid 2> /dev/null | xargs -r kill 2> /dev/null || true
    sleep 1
    rm -rf "$dir"
}
trap stop EXIT

fail() { echo "FAILED: $*" >&2; exit 1; }
await() {
    for _ in $(seq 600); do "$@" && return; sleep 0.1; done
    fail "timed out on: $*"
}

# Slurm's name look-up needs a second address.
ip link set lo up
ip addr add 127.0.0.2/8 dev lo
mkdir "$dir"/{state,n1,n2}
mungekey -c -k "$dir/munge.key"
munged -S "$dir/munge.sock" --key-file="$dir/munge.key" --pid-file="$dir/munge.pid" \
    --log-file="$dir/munge.log" --seed-file="$dir/munge.seed" --origin=127.0.0.1
export SLURM_CONF=$dir/slurm.conf
cat > "$SLURM_CONF" << END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/%n
SlurmctldPidFile=$dir/controller.pid
SlurmdPidFile=$dir/%n.pid
SlurmctldLogFile=$dir/controller.log
SlurmdLogFile=$dir/%n.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
ReturnToService=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16818 CPUs=2
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16819 CPUs=2
PartitionName=p Nodes=ALL Default=YES
END
slurmctld
slurmd -N n1
slurmd -N n2
both_idle() { [ "$(sinfo -h -t idle -o %D 2> /dev/null)" = 2 ]; }
await both_idle

# Each job notes its node. While `hold` exists, the job of one shard waits to be cancelled.
cat > "$dir/job" << END
#!/bin/sh
echo \$SLURMD_NODENAME >> $dir/nodes
case "\$*" in *instance-2/*shard-1-of-2*)
    if [ -e $dir/hold ]; then echo \$SLURM_JOB_ID > $dir/held; sleep 100; fi
esac
exec "\$@"
END
chmod +x "$dir/job"

result=paper/trials/patterns5.som.parquet
build() {
    local data=$dir/$1
    shift
    make -j4 SOR="$sor" DATA="$data" INSTANCES='1 2' SHARDS=2 PATTERN_STEPS=4000 "$@" "$data/$result"
}
on_slurm() { build cluster RUN="srun -Q -n1 -c1 $dir/job" "$@"; }

build local > /dev/null
touch "$dir/hold"
on_slurm --keep-going > "$dir/first.log" 2>&1 &
await test -s "$dir/held"
scancel "$(cat "$dir/held")"
wait $! && fail "make succeeded although a job was cancelled"
[ "$(sort -u "$dir/nodes" | wc -l)" = 2 ] || fail "the jobs did not use both nodes"
echo "ok: a cancelled job fails its target, and the others ran on both nodes"

rm "$dir/hold"
on_slurm > "$dir/second.log"
[ "$(grep -c ^srun "$dir/second.log")" = 1 ] && grep -q 'instance-2/.*shard-1-of-2' "$dir/second.log" \
    || fail "the second run did more than the missing shard: $(cat "$dir/second.log")"
echo "ok: the second run did only the missing shard"

cmp "$dir/local/$result" "$dir/cluster/$result"
echo "ok: the cluster's result has the same bytes as the local one"
