version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - lll
    - makezero
    - misspell
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    funlen: {lines: 80, statements: 50}
    gocognit: {min-complexity: 30}
    lll: {line-length: 120, tab-width: 1}
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,testing.TB"}]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disable-stuttering-check]
        - name: file-length-limit
          arguments: [{max: 500}]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-declaration

    # These apply to the pure packages alone: see the exclusions. integration/architecture_test.go adds the rules that
    # no linter here can state: no go statement or channel in them, and what the agent links through other packages.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: time is an argument, so that a replay can supply it
        - pattern: ^backoff\.(Sleep|Policy\.(Until|Tries))$
          msg: these wait; take the delay, and return it as a time to be called again
        - pattern: ^time\.(Local|LoadLocation)$
          msg: the machine's zone and zone files differ between replicas; take a *time.Location
        - pattern: ^(fmt\.(Print|Scan).*|print|println)$
          msg: pure packages do no I/O; return the text

    depguard:
      rules:
        pure:
          files:
            - "**/protocol/**"
            - "**/predictors/**"
            - "!**/predictors/backtest/**"
            - "**/agent/core/**"
            - "**/controller/engine/**"
            - "**/controller/learner/**"
            - "**/controller/orchestrator/**"
            - "**/controller/scheduler/**"
            - "**/controller/state/**"
            - "!$test"
          list-mode: lax
          allow: [net/netip$]
          deny:
            - {pkg: os, desc: "pure packages do no I/O, so that a replay and a cluster run the same code"}
            - {pkg: net, desc: "pure packages do no I/O; net/netip has the address types"}
            - {pkg: io, desc: "pure packages do no I/O; take and return values"}
            - {pkg: bufio, desc: "pure packages do no I/O; take and return values"}
            - {pkg: syscall, desc: "pure packages do no I/O"}
            - {pkg: golang.org/x/sys, desc: "pure packages do no I/O"}
            - {pkg: log, desc: "a decision records its reason as data, and its driver logs it"}
            - {pkg: sync, desc: "one goroutine owns the state"}
            - {pkg: golang.org/x/sync, desc: "one goroutine owns the state"}
            - {pkg: context, desc: "deadlines are engine time, so that a replay can supply them"}
            - {pkg: math/rand, desc: "the same input must give the same bytes"}
            - {pkg: crypto/rand, desc: "the same input must give the same bytes; random IDs arrive in events"}
            - {pkg: hash/maphash, desc: "its seeds are random, and the same input must give the same bytes"}
            - {pkg: github.com/hashicorp, desc: "Raft drives the engine, not the other way round"}
            - {pkg: github.com/nats-io, desc: "the bus drives the engine, not the other way round"}
        protocol:
          files: ["**/protocol/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol$
            - github.com/heporcloud/hepor/internal/yamlfile$
            - github.com/heporcloud/hepor/internal/lazy$
            - github.com/heporcloud/hepor/internal/saturate$
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "everything imports protocol, so it imports only pure decoding"}
        predictors:
          files: ["**/predictors/**", "!**/predictors/backtest/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/internal/saturate$
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "predictors take numbers and give numbers; they know no cluster"}
        # Imports run one way: engine, orchestrator, scheduler, state, protocol.
        engine:
          files: ["**/controller/engine/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/internal/backoff$
            - github.com/heporcloud/hepor/internal/saturate$
            - github.com/heporcloud/hepor/controller/state
            - github.com/heporcloud/hepor/controller/scheduler
            - github.com/heporcloud/hepor/controller/orchestrator
            - github.com/heporcloud/hepor/controller/learner
            - github.com/heporcloud/hepor/controller/engine
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "the engine knows none of its drivers"}
        orchestrator:
          files: ["**/controller/orchestrator/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/internal/backoff$
            - github.com/heporcloud/hepor/internal/saturate$
            - github.com/heporcloud/hepor/controller/state
            - github.com/heporcloud/hepor/controller/scheduler
            - github.com/heporcloud/hepor/controller/orchestrator
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "the engine calls the orchestrator"}
        scheduler:
          files: ["**/controller/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/internal/backoff$
            - github.com/heporcloud/hepor/internal/saturate$
            - github.com/heporcloud/hepor/controller/state
            - github.com/heporcloud/hepor/controller/scheduler
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "the orchestrator calls the scheduler"}
        state:
          files: ["**/controller/state/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/internal/saturate$
            - github.com/heporcloud/hepor/controller/state
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "Apply holds no policy"}
        power:
          files: ["**/controller/orchestrator/power/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/controller/state
            - github.com/heporcloud/hepor/controller/orchestrator/workqueue
            - github.com/heporcloud/hepor/internal/backoff$
            - github.com/heporcloud/hepor/internal/saturate$
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "power asks the interface Demand, so that another scheduler can stand behind it"}
        learner:
          files: ["**/controller/learner/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol
            - github.com/heporcloud/hepor/predictors
            - github.com/heporcloud/hepor/controller/state
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "it trains models from the state, and decides nothing"}
        accounting:
          files: ["**/controller/internal/accounting/**", "!$test"]
          deny:
            - {pkg: net/http, desc: "accounting knows nothing of HTTP"}
            - {pkg: github.com/danielgtaylor/huma, desc: "accounting knows nothing of HTTP"}
            - {pkg: github.com/heporcloud/hepor/controller/internal/api, desc: "accounting knows nothing of HTTP"}
        api:
          files: ["**/controller/internal/api/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/controller/internal/bus, desc: "the API sees a controller through core"}
            - {pkg: github.com/heporcloud/hepor/controller/internal/history, desc: "the API sees a controller through core"}
            - {pkg: github.com/heporcloud/hepor/controller/internal/loop, desc: "the API sees a controller through core"}
            - {pkg: github.com/heporcloud/hepor/controller/internal/raftlog, desc: "the API sees a controller through core"}
            - {pkg: github.com/heporcloud/hepor/controller/internal/raftstore, desc: "the API sees a controller through core"}
        commands:
          files: ["**/cmd/hepor/internal/**", "!**/cmd/hepor/internal/root/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/access$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/cluster$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/dev$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/energy$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/hosts$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/jobs$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/quotes$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/services$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/sim$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/slurm$, desc: "only root knows the groups of commands"}
            - {pkg: github.com/heporcloud/hepor/cmd/hepor/internal/root$, desc: "only root knows the groups of commands"}
        console:
          files: ["**/cmd/hepor/internal/console/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heporcloud/hepor/protocol$
            - github.com/heporcloud/hepor/internal/lazy$
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "it formats output, and knows no command"}
        plumbing:
          files: ["**/internal/**", "!**/agent/**", "!**/bmc/**", "!**/cmd/**", "!**/controller/**", "!**/simhost/**", "!**/internal/testenv/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/agent, desc: "internal is shared by the parts, and knows none"}
            - {pkg: github.com/heporcloud/hepor/cmd, desc: "internal is shared by the parts, and knows none"}
            - {pkg: github.com/heporcloud/hepor/controller, desc: "internal is shared by the parts, and knows none"}
            - {pkg: github.com/heporcloud/hepor/simhost, desc: "internal is shared by the parts, and knows none"}
        agentcore:
          files: ["**/agent/core/**", "!$test"]
          list-mode: lax
          allow: [github.com/heporcloud/hepor/protocol, github.com/heporcloud/hepor/internal/backoff$]
          deny:
            - {pkg: github.com/heporcloud/hepor, desc: "real and replayed hosts share it, so it knows only the protocol"}
        agent:
          files: ["**/agent/**", "**/cmd/hepor-agent/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/controller, desc: "agent and controller share only the protocol"}
            - {pkg: github.com/heporcloud/hepor/simhost, desc: "the product does not depend on its emulator"}
            - {pkg: github.com/heporcloud/hepor/bmc$, desc: "the agent runs on every host and stays small"}
            - {pkg: github.com/hashicorp/raft, desc: "the agent runs on every host and stays small"}
            - {pkg: github.com/nats-io/nats-server, desc: "the agent runs on every host and stays small"}
            - {pkg: gonum.org, desc: "the agent runs on every host and stays small"}
        controller:
          files: ["**/controller/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/agent, desc: "agent and controller share only the protocol"}
            - {pkg: github.com/heporcloud/hepor/simhost, desc: "the product does not depend on its emulator"}
        client:
          files: ["**/client/**", "!$test"]
          deny:
            - {pkg: github.com/heporcloud/hepor/controller, desc: "a client links no server"}
        product:
          files: ["!$test", "!**/internal/testenv/**"]
          deny:
            - {pkg: github.com/heporcloud/hepor/controller/scheduler/internal/schedtest, desc: "it is a fixture of tests"}
            - {pkg: github.com/heporcloud/hepor/internal/testenv, desc: "only tests may look outside the checkout"}

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(protocol|predictors|agent/core|controller/(engine|learner|orchestrator|scheduler|state))/
      - linters: [forbidigo]
        path: ^predictors/backtest/
      - linters: [forbidigo, funlen, gocognit]
        path: _test\.go$
      # What the docs do not show is no promise to users, and needs a comment only where it has a contract.
      - linters: [revive]
        path: (^|/)internal/|^controller/(engine|learner|orchestrator|scheduler|state)/|^agent/(core|uplink)/|^simhost/(hollow|synthetic)/|^predictors/backtest/
        text: "^exported:"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
