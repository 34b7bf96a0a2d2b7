version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - lll
    - makezero
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocritic:
      enabled-checks:
        - initClause # No side effect in the head of an if.
        - sloppyReassign
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and the print functions
    rules:
      - linters: [lll]
        source: '^\s*// \{"' # An example's output is one line.
      - linters: [staticcheck]
        text: unknown `embed` tag option # The stored records use the json package that has it.

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/backfiller/backfiller

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
