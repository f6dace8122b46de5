#!/bin/sh
# Runs the Compose cluster: "up", "down", or any other Compose command, such as "logs hosts-1".
#
#   FLEET                  a fleet file (default compose/fleet.yaml)
#   HEPOR_COMPOSE_PROJECT  names the containers, network, volumes and image (default hepor)
#   HEPOR_COMPOSE_PORT     the first of three ports on 127.0.0.1 for the controllers' APIs (default 17420)
#   HEPOR_COMPOSE_DIR      where client.yaml is written (default run, beside this script)
#   HEPOR_COMPOSE_BINARY   a static hepor (default ../bin/hepor)
#   HEPOR_COMPOSE_CGROUP   the containers' parent cgroup (default Docker's own)
set -eu

here=$(cd "$(dirname "$0")" && pwd)
project=${HEPOR_COMPOSE_PROJECT:-hepor}
port=${HEPOR_COMPOSE_PORT:-17420}
dir=${HEPOR_COMPOSE_DIR:-$here/run}
export HEPOR_IMAGE="$project-compose"
export HEPOR_PORT_1="$port" HEPOR_PORT_2=$((port + 1)) HEPOR_PORT_3=$((port + 2))

# What jobs find in the image. They are copied from this machine with their libraries, so that nothing is pulled.
tools='sh bash awk cat cksum cp cut date dd echo env false flock grep head hostname id kill ls mkdir mv nproc printf
	rm sed seq sha256sum sleep sort tail test timeout touch tr true uname wc'

fail() {
	echo "compose: $*" >&2
	exit 1
}

compose() {
	set -- -p "$project" -f "$here/compose/compose.yaml" "$@"
	if docker compose version >/dev/null 2>&1; then docker compose "$@"; else docker-compose "$@"; fi
}

build_image() {
	context=$(mktemp -d)
	trap 'rm -rf "$context"' EXIT
	root=$context/root
	mkdir -p "$root/bin" "$root/usr" "$root/etc/hepor"
	for volume in data key admin shared tmp; do mkdir -p "$context/volumes/$volume"; done
	ln -s ../bin "$root/usr/bin"
	for tool in $tools; do
		for folder in /usr/bin /bin; do
			if [ -x "$folder/$tool" ]; then install "$folder/$tool" "$root/bin/$tool" && break; fi
		done
	done
	ldd "$root"/bin/* | grep -o '/[^ ]* (' | tr -d ' (' | sort -u | while read -r library; do
		install -D "$library" "$root$library"
	done
	install "${HEPOR_COMPOSE_BINARY:-$here/../bin/hepor}" "$root/bin/hepor"
	install -m 644 "${FLEET:-$here/compose/fleet.yaml}" "$root/etc/hepor/fleet.yaml"
	install -m 644 "$here/compose/controller.yaml" "$root/etc/hepor/"
	echo 'hepor:x:1000:1000::/tmp:/bin/sh' >"$root/etc/passwd"
	echo 'hepor:x:1000:' >"$root/etc/group"
	chmod -R a+rX "$context"
	cp "$here/compose/Dockerfile" "$context/"
	before=$(docker images -q "$HEPOR_IMAGE")
	docker build -q -t "$HEPOR_IMAGE" "$context" >/dev/null
}

await() {
	container=$(compose ps -a -q "$1")
	while :; do
		case $(docker inspect -f '{{.State.Status}} {{.State.Health.Status}}' "$container") in
		"running healthy") return ;;
		"running starting") sleep 1 ;;
		*)
			docker logs --tail 10 "$container" >&2
			fail "$1 did not start; \"make compose-down\" removes the cluster, so that the next starts afresh"
			;;
		esac
	done
}

write_client_file() {
	mkdir -p "$dir"
	inside=$(docker exec "$(compose ps -q controller-1)" cat /admin/client.yaml)
	(
		umask 077
		echo "addresses: [127.0.0.1:$HEPOR_PORT_1, 127.0.0.1:$HEPOR_PORT_2, 127.0.0.1:$HEPOR_PORT_3]" >"$dir/client.new"
		echo "$inside" | sed -n '/^ca:/,$p' >>"$dir/client.new"
		echo "scratch: true # the containers do not have your folders" >>"$dir/client.new"
	)
	mv "$dir/client.new" "$dir/client.yaml"
}

up() {
	[ -z "${FLEET:-}" ] || [ -f "$FLEET" ] || fail "there is no fleet file $FLEET"
	build_image
	compose up -d --remove-orphans
	# The image of an earlier "up" has lost its name to this one, and "down" would not find it.
	if [ -n "$before" ] && [ "$before" != "$(docker images -q "$HEPOR_IMAGE")" ]; then docker rmi "$before" >/dev/null || :; fi
	for service in controller-1 controller-2 controller-3 hosts-1 hosts-2; do await $service; done
	write_client_file
	echo "The cluster is ready. To use it: export HEPOR_CONFIG=$dir/client.yaml"
}

down() {
	compose down --volumes --remove-orphans
	[ -z "$(docker images -q "$HEPOR_IMAGE")" ] || docker rmi "$HEPOR_IMAGE" >/dev/null
	rm -f "$dir/client.yaml"
	rmdir "$dir" 2>/dev/null || :
}

docker info >/dev/null 2>&1 || fail 'cannot reach Docker; is it running, and may you use it? "hepor dev" needs none'
case ${1:-} in
up) up ;;
down) down ;;
*) compose "$@" ;;
esac
