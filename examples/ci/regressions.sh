#!/usr/bin/env bash
# Gates a change, or adds it to a history, on any CI service. Run it at the root of a checkout.
#   regressions.sh gate BASE   compares the checkout with commit BASE; exits with 1 on a regression
#   regressions.sh publish     adds the checkout to the history on a branch of origin
# Both write their page to report/index.html, and a tripped gate one for each row to report/why/.
# docs/compare.md has the settings.
set -Eeuo pipefail
trap 'exit 2' ERR # 1 is for a regression alone.

read -ra run_options <<<"${RUN_OPTIONS:---suite=examples/suite.csv --scheduler=source,nak}"
read -ra compare_options <<<"${COMPARE_OPTIONS:---fail-on=cycles:2%,spills:0,waves:0}"
history_branch=${HISTORY_BRANCH:-bench-history}
report=$PWD/report
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; git worktree prune' EXIT

# An installed program, or else the one that the current folder builds.
bench_sched() {
  if [[ -n ${BENCH_SCHED:-} ]]; then "$BENCH_SCHED" "$@"; else ./dev run "$@"; fi
}

# measure FILE: the results of the current folder. To test a compiler, run it on your kernels here.
measure() {
  bench_sched "${run_options[@]}" --keep-going --output="$1"
}

# record FILE COMMIT HISTORY [OPTION...]
record() {
  bench_sched record "$1" --revision="$(git rev-parse --short=12 "$2")" --history="$3" "${@:4}"
}

# explain FOLDER [OPTION...]: pages of the current folder, for the rows that trip the gate. A row may
# be new, lost or failing, and then has no page on one side. That does not change the verdict.
explain() {
  local option options=()
  for option in "${run_options[@]}"; do
    case $option in
      --cache=* | --noise=* | --baseline=* | --timings | --keep-going | --finish-with-llc) ;;
      *) options+=("$option") ;;
    esac
  done
  mkdir -p "$1"
  bench_sched explain "${options[@]}" --rows="$report/changes.csv" --top="${PAGES:-20}" \
    --output="$1" "${@:2}" >/dev/null || echo "$0: some rows have no page in $1" >&2
}

gate() {
  rm -rf "$report/summary.md" "$report/why"
  git worktree add --quiet --detach "$scratch/base" "$1"
  (cd "$scratch/base" && measure "$report/base.csv")
  measure "$report/change.csv"
  record "$report/base.csv" "$1" "$scratch/history.db"
  record "$report/change.csv" HEAD "$scratch/history.db"

  local compare=(compare "$report/base.csv" "$report/change.csv" "${compare_options[@]}")
  local status=0 pages=()
  bench_sched "${compare[@]}" --output="$report/changes.csv" 2>/dev/null || status=$?
  if ((status == 1)); then
    # Each commit explains its own side, so this works for a change to a scheduler too.
    (cd "$scratch/base" && explain "$scratch/why")
    explain "$report/why" --against="$scratch/why"
    pages=(--pages="$report/why")
  fi
  bench_sched dashboard --history="$scratch/history.db" "${pages[@]}" --output="$report/index.html"
  bench_sched "${compare[@]}" --output="$report/summary.md" || (($? == 1))
  bench_sched "${compare[@]}" || exit
}

publish() {
  measure "$report/results.csv"
  local found history=$scratch/history.db parent=() blob tree commit
  found=$(git ls-remote origin "refs/heads/$history_branch")
  if [[ -n $found ]]; then
    git fetch --quiet origin "refs/heads/$history_branch"
    git show FETCH_HEAD:history.db >"$history"
    parent=(-p FETCH_HEAD)
  fi
  record "$report/results.csv" HEAD "$history" --date="$(git log -1 --format=%cI)" \
    --branch="${BRANCH:-main}"
  bench_sched dashboard --history="$history" --output="$report/index.html"

  # The push is not forced: if another job came first, this one fails and no run is lost.
  blob=$(git hash-object -w "$history")
  tree=$(printf '100644 blob %s\thistory.db\n' "$blob" | git mktree)
  commit=$(git -c user.name=bench_sched -c user.email=bench_sched@invalid \
    commit-tree "$tree" "${parent[@]}" -m "Record $(git rev-parse HEAD)")
  git push --quiet origin "$commit:refs/heads/$history_branch"
}

case ${1:-}/$# in
  gate/2 | publish/1)
    mkdir -p "$report"
    "$@"
    ;;
  *)
    echo "usage: $0 gate BASE | publish" >&2
    exit 2
    ;;
esac
