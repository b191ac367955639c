version: "2"

run:
  build-tags: [examples, soak, dist, bench]

linters:
  default: none
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - forbidigo
    - forcetypeassert
    - godot
    - govet
    - ineffassign
    - makezero
    - misspell
    - nilerr
    - predeclared
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usetesting
  settings:
    depguard:
      # The first rule keeps the core pure. The others hold the layers that the code tour describes.
      rules:
        pure:
          list-mode: strict
          files:
            - "**/internal/{aftermath,concerto,custody,guarantee,rehearsal,planner,perf,preview,ledger,diag,phrase,queue,receipt,seal}/*.go"
            - "**/internal/planner/*/*.go"
            - "**/internal/store/record/*.go"
            - "**/internal/design/*/*.go"
            - "!$test"
          allow:
            [bytes$, cmp$, compress/gzip$, container/, crypto/hmac$, crypto/sha256$, encoding/, errors$, fmt$, io$, iter$, maps$, math$, math/big$,
             math/bits$, math/rand/v2$, net/netip$, reflect$, regexp$, slices$, sort$, strconv$, strings$, time$, unicode,
             golang.org/x/text/unicode/norm$,
             terraform-provider-concerto/internal/]
        leaves:
          list-mode: lax
          files: ["**/internal/{concerto,custody,diag,phrase,queue,tree,host}/*.go", "!$test"]
          deny: &project [{pkg: terraform-provider-concerto/internal/, desc: it would point against the layers}]
          allow: [terraform-provider-concerto/internal/host/secret, terraform-provider-concerto/internal/phrase, terraform-provider-concerto/internal/tree]
        transport:
          list-mode: lax
          files: ["**/internal/host/ssh/*.go", "!$test"]
          deny: *project
          allow: [terraform-provider-concerto/internal/host$, terraform-provider-concerto/internal/phrase]
        ssh-stays-in-its-transport:
          list-mode: lax
          files: ["!$test", "!**/internal/host/ssh/*.go", "!**/internal/fleet/access.go", "!**/internal/config/host.go", "!**/internal/testkit/**"]
          deny:
            - {pkg: golang.org/x/crypto/ssh, desc: only host/ssh speaks SSH}
            - {pkg: terraform-provider-concerto/internal/host/ssh, desc: machines are reached through fleet.Access}
        record-and-timing:
          list-mode: lax
          files: ["**/internal/{perf,store/record}/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/queue
        on-a-record:
          list-mode: lax
          files: ["**/internal/{receipt,seal}/*.go", "!$test"]
          deny: *project
          allow: [terraform-provider-concerto/internal/concerto, terraform-provider-concerto/internal/store/record]
        planner:
          list-mode: lax
          files: ["**/internal/planner/**", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/planner/
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/queue
            - terraform-provider-concerto/internal/store/record
        on-a-plan:
          list-mode: lax
          files: ["**/internal/{aftermath,guarantee,ledger,preview,rehearsal}/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/perf
            - terraform-provider-concerto/internal/planner$
            - terraform-provider-concerto/internal/receipt
            - terraform-provider-concerto/internal/aftermath
            - terraform-provider-concerto/internal/guarantee
            - terraform-provider-concerto/internal/ledger
            - terraform-provider-concerto/internal/queue
            - terraform-provider-concerto/internal/rehearsal
            - terraform-provider-concerto/internal/store/record
        design:
          list-mode: lax
          files: ["**/internal/design/*/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/queue
            - terraform-provider-concerto/internal/perf
            - terraform-provider-concerto/internal/planner$
            - terraform-provider-concerto/internal/preview
            - terraform-provider-concerto/internal/guarantee
            - terraform-provider-concerto/internal/report
            - terraform-provider-concerto/internal/store/record
        files:
          list-mode: lax
          files: ["**/internal/{report,store/journal,store/workdir}/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/custody
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/perf
            - terraform-provider-concerto/internal/report
            - terraform-provider-concerto/internal/store/journal
            - terraform-provider-concerto/internal/store/record
        commands:
          list-mode: lax
          files: ["**/internal/{cli,operate,review}/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/config
            - terraform-provider-concerto/internal/planner$
            - terraform-provider-concerto/internal/preview
            - terraform-provider-concerto/internal/rehearsal
            - terraform-provider-concerto/internal/report
            - terraform-provider-concerto/internal/operate
            - terraform-provider-concerto/internal/review
            - terraform-provider-concerto/internal/store/record
            - terraform-provider-concerto/internal/store/workdir
        exchange:
          list-mode: lax
          files: ["**/internal/exchange/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/host
            - terraform-provider-concerto/internal/store/record
        check:
          list-mode: lax
          files: ["**/internal/check/*.go", "!$test"]
          deny: *project
          allow: [terraform-provider-concerto/internal/host]
        runner:
          list-mode: lax
          files: ["**/internal/runner/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/check
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/exchange
            - terraform-provider-concerto/internal/host
            - terraform-provider-concerto/internal/perf
            - terraform-provider-concerto/internal/planner$
            - terraform-provider-concerto/internal/receipt
            - terraform-provider-concerto/internal/report
            - terraform-provider-concerto/internal/seal
            - terraform-provider-concerto/internal/store/journal
            - terraform-provider-concerto/internal/ledger
            - terraform-provider-concerto/internal/store/record
        fleet:
          list-mode: lax
          files: ["**/internal/fleet/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/check
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/custody
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/host
            - terraform-provider-concerto/internal/perf
            - terraform-provider-concerto/internal/planner$
            - terraform-provider-concerto/internal/receipt
            - terraform-provider-concerto/internal/preview
            - terraform-provider-concerto/internal/runner
            - terraform-provider-concerto/internal/store/record
            - terraform-provider-concerto/internal/store/workdir
        config:
          list-mode: lax
          files: ["**/internal/config/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/tree
            - terraform-provider-concerto/internal/design/placement
            - terraform-provider-concerto/internal/design/scaler
        compose:
          list-mode: lax
          files: ["**/internal/compose/*.go", "!$test"]
          deny: *project
          allow:
            - terraform-provider-concerto/internal/concerto
            - terraform-provider-concerto/internal/diag
            - terraform-provider-concerto/internal/phrase
            - terraform-provider-concerto/internal/tree
        flow:
          list-mode: lax
          files: ["**/internal/{assembly,health}/*.go", "!$test"]
          deny:
            - pkg: terraform-provider-concerto/internal/cli
            - pkg: terraform-provider-concerto/internal/review
            - pkg: terraform-provider-concerto/internal/compose
            - pkg: terraform-provider-concerto/internal/config
            - pkg: terraform-provider-concerto/internal/design
            - pkg: terraform-provider-concerto/internal/provider
        terraform-stays-at-the-edge:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/provider/*.go"]
          deny: [{pkg: github.com/hashicorp/terraform-plugin, desc: only the provider speaks Terraform's protocol}]
        test-kit:
          list-mode: lax
          files: ["!$test", "!**/internal/testkit/**"]
          deny: [{pkg: terraform-provider-concerto/internal/testkit, desc: it is for tests}]
    forbidigo:
      # The package time is pure but for these.
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$
          msg: the core reads no clock
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: internal/(aftermath|concerto|custody|guarantee|rehearsal|planner(/[a-z]+)?|perf|preview|receipt|seal|store/record|ledger|design/[a-z]+)/[^/]+$
        linters: [forbidigo]
      - path: _test\.go
        linters: [forbidigo]
      # These tests are about misspelt names.
      - path: internal/config/mistakes_test\.go
        linters: [misspell]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
