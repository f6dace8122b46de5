#!/bin/sh
# Prints nanoseconds: from each of 21 submits on an idle cluster to its task's own clock, and then from the first of
# COUNT submits of "true" until the last has ended. Usage: latency.sh hepor|slurm COUNT
set -e
if [ "$1" = hepor ]; then
	submit() { hepor submit -- sh -c "$1"; }
	drain() { hepor wait $(cat ids) >&2; }
else
	# Two of the first node's four cores are taken, and the second node is not used.
	sbatch -Q -w n-1 -n2 -o /dev/null --wrap 'sleep 3600'
	submit() { sbatch --parsable -w n-1 -o /dev/null --wrap "$1"; }
	drain() {
		while [ "$(squeue -h | wc -l)" -gt 1 ]; do sleep 0.2; done
		for id in $(cat ids); do echo "JobId=$id .* JobState=COMPLETED"; done >wanted
		[ "$(scontrol -o show jobs | grep -c -f wanted)" = "$(wc -l <ids)" ]
	}
fi
mkfifo started
for _ in $(seq 21); do
	began=$(date +%s%N)
	submit "date +%s%N >$PWD/started" >ids
	echo $(($(cat started) - began))
	drain
done
began=$(date +%s%N)
for _ in $(seq "$2"); do submit true; done >ids
drain
echo $(($(date +%s%N) - began))
