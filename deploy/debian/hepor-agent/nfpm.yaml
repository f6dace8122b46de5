name: hepor-agent
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The Hepor project
homepage: https://github.com/heporcloud/hepor
description: |
  energy-aware cluster manager: host agent
  The agent runs a Hepor cluster's tasks on this host. Its unit starts once the
  host has joined a cluster. Upgrading it leaves tasks running.
suggests: [hepor]
contents:
  - {src: "${DIST}/linux-${ARCH}/hepor-agent", dst: /usr/bin/hepor-agent, expand: true, file_info: {mode: 0755}}
  - {src: deploy/config/agent.yaml, dst: /etc/hepor/agent.yaml, type: config, file_info: {mode: 0644}}
  - {src: deploy/systemd/hepor-agent.service, dst: /lib/systemd/system/, file_info: {mode: 0644}}
  - {src: deploy/systemd/hepor-tasks.service, dst: /lib/systemd/system/, file_info: {mode: 0644}}
  - {src: "${DIST}/manuals/hepor-agent/*", dst: /usr/share/man/man1/, expand: true, file_info: {mode: 0644}}
scripts:
  postinstall: deploy/debian/hepor-agent/postinst
  preremove: deploy/debian/hepor-agent/prerm
  postremove: deploy/debian/hepor-agent/postrm
