name: hepor
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The Hepor project
homepage: https://github.com/heporcloud/hepor
description: |
  energy-aware cluster manager: command line and controller
  Hepor places each job where it costs least, switches idle machines off and
  wakes them for work. The controller's unit is installed but not enabled.
depends: [passwd]
suggests: [hepor-agent]
contents:
  - {src: "${DIST}/linux-${ARCH}/hepor", dst: /usr/bin/hepor, expand: true, file_info: {mode: 0755}}
  - {src: deploy/config/controller.yaml, dst: /etc/hepor/controller.yaml, type: config, file_info: {mode: 0640}}
  - {src: deploy/systemd/hepor-controller.service, dst: /lib/systemd/system/, file_info: {mode: 0644}}
  - {src: "${DIST}/manuals/hepor/*", dst: /usr/share/man/man1/, expand: true, file_info: {mode: 0644}}
  - {src: "${DIST}/manuals/hepor.bash", dst: /usr/share/bash-completion/completions/hepor, expand: true, file_info: {mode: 0644}}
  - {src: "${DIST}/manuals/hepor.zsh", dst: /usr/share/zsh/vendor-completions/_hepor, expand: true, file_info: {mode: 0644}}
  - {src: "${DIST}/manuals/hepor.fish", dst: /usr/share/fish/vendor_completions.d/, expand: true, file_info: {mode: 0644}}
  - {src: deploy/monitoring/*, dst: /usr/share/doc/hepor/examples/, file_info: {mode: 0644}}
  # With a slash after dst, nfpm would flatten the folders.
  - {src: docs/*, dst: /usr/share/doc/hepor, file_info: {mode: 0644}}
scripts:
  postinstall: deploy/debian/hepor/postinst
  preremove: deploy/debian/hepor/prerm
  postremove: deploy/debian/hepor/postrm
