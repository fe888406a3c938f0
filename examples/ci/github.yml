# Gates pull requests and publishes the dashboard. Copy this file to .github/workflows/, and under
# Settings > Pages choose GitHub Actions as the source. docs/compare.md explains it.
name: Scheduling
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  RUN_OPTIONS: --suite=examples/suite.csv --scheduler=source,nak
  COMPARE_OPTIONS: --fail-on=cycles:2%,spills:0,waves:0

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      # This checks out the merge of the pull request, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Compare with the base
        run: examples/ci/regressions.sh gate HEAD^1
      - name: Show the comparison
        if: always() && hashFiles('report/summary.md') != ''
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: bench-history
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - name: Add to the history
        run: BRANCH=$GITHUB_REF_NAME examples/ci/regressions.sh publish
      - uses: actions/upload-pages-artifact@v3
        with:
          path: report
      - id: deploy
        uses: actions/deploy-pages@v4
