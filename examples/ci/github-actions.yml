# Save as .github/workflows/benchmark.yml. Set the variables FARM_URL and INFERFARM_GIT (your clone's address),
# and the secret FARM_TOKEN, with the scope `submit`. The runner must be able to reach the lab.
name: benchmark
on:
  pull_request:
  push: {branches: [main]}

env:
  FARM_URL: ${{ vars.FARM_URL }}
  FARM_TOKEN: ${{ secrets.FARM_TOKEN }}
  INFERFARM_GIT: ${{ vars.INFERFARM_GIT }}

jobs:
  gate:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with: {lfs: true}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install "git+$INFERFARM_GIT"
      - run: farm gate benchmark.yaml --junit gate.xml --markdown gate.md --label "commit=$GITHUB_SHA" --json > gate.json
      - if: always() && hashFiles('gate.md') != ''
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      # What was merged becomes the baseline. Runs that may not be ranked are refused.
      - if: always() && github.event_name == 'push'
        run: |
          job=$(python -c "import json; print(json.load(open('gate.json'))['job']['id'])")
          farm baseline promote main --job "$job" --why "merged $GITHUB_SHA"
