version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The pinned staticcheck predates this option of go-json-experiment/json.
      - linters: [staticcheck]
        text: "SA5008: .* `embed` tag option"

formatters:
  enable:
    - gofmt
