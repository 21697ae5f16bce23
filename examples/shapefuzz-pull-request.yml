# Compares a pull request's build of your library with that of the branch it would merge into.
# Copy this file to .github/workflows/, fill in the two values under `env`, and adapt the build.
# A line such as "Touching: MatMul, ConvBNFusion" in the description narrows the run to those.
name: shapefuzz pull request

# Not pull_request_target: this builds and runs the pull request's code, so it must have no secrets.
on: pull_request

env:
  # The https address of the shapefuzz repository, with @TAG or @COMMIT after it to pin a version.
  SHAPEFUZZ_GIT_URL: ""
  # The oracle for your library, such as torch or onnxruntime.
  SHAPEFUZZ_ORACLE: ""

permissions:
  contents: read

concurrency:
  group: shapefuzz-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      # This is the merge of the pull request, whose first parent is the baseline.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install shapefuzz
        run: |
          url=${SHAPEFUZZ_GIT_URL:?fill it in at the top of this workflow}
          python -m venv "$RUNNER_TEMP/shapefuzz"
          "$RUNNER_TEMP/shapefuzz/bin/pip" install "git+$url"

      - name: Build the library twice
        run: |
          git worktree add --detach "$RUNNER_TEMP/baseline-source" HEAD^1
          build() {
            python -m venv "$1"
            # Put your own build here. An oracle that reads ONNX also needs onnx.
            "$1/bin/pip" install numpy "$2"
          }
          build "$RUNNER_TEMP/baseline" "$RUNNER_TEMP/baseline-source"
          build "$RUNNER_TEMP/change" "$GITHUB_WORKSPACE"

      - name: Compare the builds
        timeout-minutes: 20
        env:
          DESCRIPTION: ${{ github.event.pull_request.body }} # untrusted, so only ever a variable
        run: |
          options=(--oracle "${SHAPEFUZZ_ORACLE:?fill it in at the top of this workflow}")
          line=$'(^|\n)Touching: *([A-Za-z][A-Za-z0-9_.:, -]*)'
          if [[ $DESCRIPTION =~ $line ]]; then
            options+=("--touching=${BASH_REMATCH[2]}")
          fi
          exec "$RUNNER_TEMP/shapefuzz/bin/shapefuzz" nightly "${options[@]}" --time 10m \
            --python "$RUNNER_TEMP/change/bin/python" \
            --baseline "$RUNNER_TEMP/baseline/bin/python" --out .shapefuzz

      - name: Upload the report and the findings
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shapefuzz
          path: .shapefuzz/
          include-hidden-files: true
          overwrite: true

      - name: Show the summary
        if: always() && hashFiles('.shapefuzz/summary.md') != ''
        run: cat .shapefuzz/summary.md >> "$GITHUB_STEP_SUMMARY"
