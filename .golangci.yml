version: "2"
run:
  allow-serial-runners: true
  build-tags: [olog]
linters:
  default: standard
  enable: [bodyclose, errorlint, nilerr, revive, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tandem]
