# Building and testing need only Go and make. "make help" lists the targets.

GO      ?= go
PREFIX  ?= /usr/local
DESTDIR ?=
# A tag such as v1.2.3 gives 1.2.3. Without one the version counts commits, so that packages still upgrade in order.
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null | sed 's/^v//'), \
	0.0.$(or $(shell git rev-list --count HEAD 2>/dev/null),0))

# Tools are built from source, outside go.mod, into a folder for each version.
TOOLS         ?= $(CURDIR)/.tools
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint@v2.15.0/golangci-lint
NFPM          ?= $(TOOLS)/nfpm@v2.48.0/nfpm

LDFLAGS := -s -w -X github.com/heporcloud/hepor/internal/version.stamp=$(strip $(VERSION))
BUILD   := CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS)'
# The race detector needs cgo and a C compiler. CI never goes without it.
HAS_CGO  = $(and $(filter 1,$(shell $(GO) env CGO_ENABLED)),$(shell command -v $(firstword $(shell $(GO) env CC))))
RACE    ?= $(if $(or $(filter true,$(CI)),$(HAS_CGO)),-race)

DIST      ?= dist
ARCHES    ?= amd64 arm64
DISTFLAGS ?= -trimpath

.PHONY: build test sabotage lint bench demo install uninstall manuals dist tools compose-up compose-down clean help

build: ## write bin/hepor and bin/hepor-agent, statically linked
	$(BUILD) -o bin/ ./cmd/hepor ./cmd/hepor-agent

test: ## run all tests; those that lack Docker, root or another program are skipped
	$(if $(RACE),CGO_ENABLED=1) $(GO) test $(RACE) -timeout 30m $(TESTFLAGS) ./...

sabotage: ## break each safety rule on purpose, and require that the seeded fault runs notice
	$(GO) test ./controller/engine -run '^TestSabotage$$' -count=1 -v -timeout 20m -sabotage

lint: $(GOLANGCI_LINT) ## run gofmt, go vet and golangci-lint
	@unformatted=$$("$$($(GO) env GOROOT)/bin/gofmt" -l $$($(GO) list -f '{{.Dir}}' ./...)) && \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted" >&2; exit 1; }
	CGO_ENABLED=0 $(GO) vet ./...
	CGO_ENABLED=0 $(GOLANGCI_LINT) run

bench: ## run the benchmarks, one package at a time
	CGO_ENABLED=0 $(GO) test -p 1 -run '^$$' -bench '$(or $(BENCH),.)' -benchmem -timeout 60m ./...

demo: build ## start a cluster of emulated hosts and watch them wake and sleep for a stream of jobs
	@bin/hepor dev demo $(DEMOFLAGS)

# "sudo make install" takes what "make build" left, because root's PATH seldom has Go.
manuals: $(if $(shell command -v $(GO)),build,bin/hepor bin/hepor-agent)
	rm -rf $(DIST)/manuals
	mkdir -p $(DIST)/manuals/hepor $(DIST)/manuals/hepor-agent
	bin/hepor man $(DIST)/manuals/hepor
	cp deploy/man/hepor-agent.1 $(DIST)/manuals/hepor-agent/
	gzip -9n $(DIST)/manuals/*/*.1
	for shell in bash zsh fish; do bin/hepor completion $$shell > $(DIST)/manuals/hepor.$$shell || exit; done

ROOT = $(DESTDIR)$(PREFIX)

install: manuals ## install commands, man pages, completion and systemd units under DESTDIR and PREFIX
	install -D -m 755 -t "$(ROOT)/bin" bin/hepor bin/hepor-agent
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(DIST)/manuals/*/*.1.gz
	install -D -m 644 $(DIST)/manuals/hepor.bash "$(ROOT)/share/bash-completion/completions/hepor"
	install -D -m 644 $(DIST)/manuals/hepor.zsh "$(ROOT)/share/zsh/site-functions/_hepor"
	install -D -m 644 $(DIST)/manuals/hepor.fish "$(ROOT)/share/fish/vendor_completions.d/hepor.fish"
	install -D -m 644 -t "$(ROOT)/share/doc/hepor/examples" deploy/config/*.yaml deploy/monitoring/*
	install -D -m 644 deploy/systemd/hepor.sysusers "$(ROOT)/lib/sysusers.d/hepor.conf"
	install -d "$(ROOT)/lib/systemd/system"
	for unit in deploy/systemd/*.service; do \
		sed 's|/usr/bin/hepor|$(PREFIX)/bin/hepor|' $$unit > "$(ROOT)/lib/systemd/system/$${unit##*/}" || exit; done
	rm -rf $(DIST)/manuals
	@rmdir --ignore-fail-on-non-empty $(DIST)

uninstall: ## remove what install wrote
	cd "$(ROOT)" && rm -rf bin/hepor bin/hepor-agent share/man/man1/hepor.1.gz share/man/man1/hepor-*.1.gz \
		share/bash-completion/completions/hepor share/zsh/site-functions/_hepor share/doc/hepor \
		share/fish/vendor_completions.d/hepor.fish lib/sysusers.d/hepor.conf lib/systemd/system/hepor-*.service

dist: manuals $(NFPM) ## write static binaries and Debian packages for amd64 and arm64 to dist/
	rm -f $(DIST)/*.deb
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) $(DISTFLAGS) -o $(DIST)/linux-$$arch/ ./cmd/hepor ./cmd/hepor-agent || exit; \
		for package in hepor hepor-agent; do \
			ARCH=$$arch DIST=$(DIST) VERSION=$(strip $(VERSION)) \
				$(NFPM) package -p deb -f deploy/debian/$$package/nfpm.yaml -t $(DIST)/ || exit; \
		done; \
	done
	cd $(DIST) && sha256sum *.deb linux-*/* > SHA256SUMS

compose-up: build ## start three controllers and emulated hosts in Docker Compose; FLEET=FILE adds your own hosts
	@FLEET="$(FLEET)" deploy/compose.sh up

compose-down: ## remove the containers, volumes, image and client file of compose-up
	@deploy/compose.sh down

tools: $(GOLANGCI_LINT) $(NFPM)

$(TOOLS)/golangci-lint@%/golangci-lint:
	GOBIN=$(@D) CGO_ENABLED=0 $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

$(TOOLS)/nfpm@%/nfpm:
	GOBIN=$(@D) CGO_ENABLED=0 $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*

clean: ## remove what was built
	rm -rf bin dist .tools

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
