# The LNT test suite for `bench_sched export --as=lnt`. See docs/export.md.
format_version: '2'
name: bench_sched
metrics:
  - {name: execution_time, type: Real, unit: seconds, unit_abbrev: s}
  - {name: cycles, type: Real}
  - {name: latency, type: Real}
  - {name: waves, type: Real, bigger_is_better: true}
  - {name: registers, type: Real}
  - {name: spills, type: Real}
  - {name: fills, type: Real}
  - {name: instructions, type: Real}
run_fields:
  - {name: llvm_project_revision, order: true}
machine_fields:
  - {name: hardware}
  - {name: os}
