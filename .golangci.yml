version: "2"

run:
  build-tags: [examples, soak, dist, bench]

linters:
  default: none
  enable:
    - copyloopvar
    - durationcheck
    - errcheck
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
  exclusions:
    presets: [std-error-handling]
    rules:
      # These tests are about misspelt names.
      - path: internal/config/mistakes_test\.go
        linters: [misspell]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
