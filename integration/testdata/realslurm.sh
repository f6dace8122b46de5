#!/bin/sh
# Runs a command beside a real Slurm with two nodes. It must be started in namespaces of its own, with which Slurm ends.
# Usage: realslurm.sh FOLDER COMMAND [ARG...]
set -e
dir=$1
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Without a second address, Slurm's look-ups find no IPv4.
hostname localhost
mkdir "$dir/state" "$dir/n-1" "$dir/n-2"
(umask 077 && head -c 128 /dev/urandom >"$dir/key")
export SLURM_CONF="$dir/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$dir/munge
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/%n
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName=n-1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=7001 CPUs=4 RealMemory=4096
NodeName=n-2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=7002 CPUs=4 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
END
munged --foreground --force --socket "$dir/munge" --key-file "$dir/key" --pid-file "$dir/munged.pid" \
	--seed-file "$dir/seed" 2>"$dir/munged.log" &
until [ -S "$dir/munge" ]; do sleep 0.05; done
slurmctld -D 2>"$dir/slurmctld.log" &
slurmd -D -N n-1 2>"$dir/n-1.log" &
slurmd -D -N n-2 2>"$dir/n-2.log" &
until [ "$(sinfo -h -o '%D %T' 2>/dev/null)" = "2 idle" ]; do sleep 0.05; done
"$@"
