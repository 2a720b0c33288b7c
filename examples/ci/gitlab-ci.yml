# Add to .gitlab-ci.yml. Set the variables FARM_URL, INFERFARM_GIT (your clone's address) and, masked,
# FARM_TOKEN, with the scope `submit`. The runner must be able to reach the lab.
default:
  image: python:3.11
  before_script:
    - pip install "git+$INFERFARM_GIT"

gate:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - farm gate benchmark.yaml --junit gate.xml --markdown gate.md --label "commit=$CI_COMMIT_SHA" --json > gate.json
  artifacts:
    when: always
    paths: [gate.json, gate.md]
    reports: {junit: gate.xml}

# What was merged becomes the baseline. Runs that may not be ranked are refused.
promote:
  needs: [gate]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - job=$(python -c "import json; print(json.load(open('gate.json'))['job']['id'])")
    - farm baseline promote main --job "$job" --why "merged $CI_COMMIT_SHA"
