VERSION ?= 0.1.0
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
TAGS := examples,soak,dist,bench
# Debian packages, each with a program that it holds.
TEST_PACKAGES := openssh-server:sshd openssh-client:ssh dropbear-bin:dropbear busybox:busybox \
	tcsh:tcsh fish:fish zsh:zsh mksh:mksh ksh93u+m:ksh93 posh:posh yash:yash procps:kill \
	sudo:sudo graphviz:dot jq:jq gcc:gcc libc6-dev:gcc
EXAMPLE_PACKAGES := mariadb-server:mariadbd galera-4:mariadbd haproxy:haproxy git:git systemd:systemd-analyze \
	postgresql-client:psql etcd-server:etcd etcd-client:etcdctl
MACHINE_PACKAGES := debootstrap:debootstrap debian-archive-keyring:debootstrap systemd-container:systemd-nspawn iproute2:ip
RACE := ./internal/concerto/... ./internal/runner/...
# The tests write and flush many small files, which takes half the time in memory. A container's /dev/shm may forbid programs.
TEST_TMPDIR ?= $(if $(shell findmnt -no OPTIONS /dev/shm 2>/dev/null | grep -v noexec),/dev/shm,/tmp)

export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/sbin
# Without a shell in between, older makes look for commands in the original PATH.
SHELL := /usr/bin/env sh

.PHONY: build install demo test test-tools example-tools test-units test-e2e test-examples test-dist validate-examples soak soak-machines bench lint docs docs-check dist

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/terraform-provider-concerto .

install: build
	@scripts/install.sh '$(VERSION)'

demo: build
	@scripts/demo.sh

test-tools:
	@scripts/tools.sh terraform tofu terraform-1.3.9 terraform-1.11.2 tofu-1.9.1
	@scripts/packages.sh $(TEST_PACKAGES)

# Both halves spend much of their time waiting for processes, so they run side by side.
test:
	@$(MAKE) --no-print-directory -j2 test-e2e test-units

test-units test-e2e: export TMPDIR := $(TEST_TMPDIR)

test-units: test-tools
	GOGC=400 go test -timeout 30m -parallel 4 $$(go list ./... | grep -vE '/(e2e|internal/concerto|internal/runner)(/|$$)')
	GOGC=400 go test -timeout 30m -race $(RACE)

# The end-to-end tests build the provider themselves, which Go's test cache cannot see.
test-e2e: test-tools
	go test -count=1 -timeout 30m -parallel 4 ./e2e/...

example-tools: test-tools
	@scripts/packages.sh $(EXAMPLE_PACKAGES)
	@[ "$$(id -u)" != 0 ] || scripts/packages.sh $(MACHINE_PACKAGES)
	@[ "$$(id -u)" != 0 ] || scripts/tools.sh docker-compose

test-examples: example-tools
	go test -count=1 -timeout 60m -parallel 4 -v -tags examples ./e2e/examples/... ./internal/testkit/machines
	@[ "$$(id -u)" = 0 ] || echo 'SKIPPED: the tests on machines with a live systemd (units, reboots, power cuts) need root.' >&2

test-dist: dist
	@scripts/tools.sh terraform tofu
	go test -count=1 -tags dist -run TestArchive ./e2e

validate-examples: build
	@scripts/validate-examples.sh

soak: test-tools
	go test -count=1 -timeout 4h -v -tags soak ./e2e/soak/...

soak-machines: example-tools
	go test -count=1 -timeout 4h -parallel 6 -v -tags examples,soak -run TestSoak ./e2e/examples $(SOAK_FLAGS)

bench: example-tools
	@scripts/packages.sh rsync:rsync
	@scripts/tools.sh ansible-playbook docker-compose
	go test -count=1 -timeout 1h -v -tags bench ./bench $(BENCH_FLAGS)
	go test -p 1 -run '^$$' -bench 'ThousandInstances|OnMachineTypes|500Types|Make/edit|Apply' -benchtime 1x ./internal/design/placement ./internal/design/synthesis ./internal/planner ./internal/assembly
	go test -run '^$$' -bench . -benchtime 1x -p 1 -timeout 1h ./internal/guarantee ./internal/review
	go test -run '^$$' -bench . ./internal/concerto

lint:
	@scripts/tools.sh golangci-lint
	go vet -tags $(TAGS) ./...
	golangci-lint run --build-tags $(TAGS) ./...

docs:
	@scripts/tools.sh terraform tfplugindocs
	tfplugindocs generate --provider-name concerto
	go run ./scripts/moduledocs examples/modules/*

docs-check:
	@scripts/tools.sh terraform tfplugindocs
	rm -rf .tools/docs
	tfplugindocs generate --provider-name concerto --rendered-website-dir .tools/docs >/dev/null
	@diff -ru docs .tools/docs || { echo 'docs/ is stale: run make docs' >&2; exit 1; }
	go run ./scripts/moduledocs -check examples/modules/*

dist:
	go run ./scripts/dist '$(VERSION)' $(PLATFORMS)
