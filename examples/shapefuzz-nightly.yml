# Runs shapefuzz every night. Copy this file to .github/workflows/ and fill in SHAPEFUZZ_GIT_URL.
# Oracles and families come from shapefuzz.toml, or from [tool.shapefuzz] in pyproject.toml.
# To fuzz on a GPU too, set the repository variable SHAPEFUZZ_GPU_RUNNER to your runner's label.
name: shapefuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

env:
  # The https address of the shapefuzz repository, with @TAG or @COMMIT after it to pin a version.
  SHAPEFUZZ_GIT_URL: ""

permissions:
  contents: read

# Two nights at once would start from the same history, and one's findings would be forgotten.
concurrency: shapefuzz-nightly

jobs:
  fuzz:
    strategy:
      fail-fast: false
      matrix:
        device: ${{ fromJSON(vars.SHAPEFUZZ_GPU_RUNNER && '["cpu", "gpu"]' || '["cpu"]') }}
    runs-on: ${{ matrix.device == 'gpu' && vars.SHAPEFUZZ_GPU_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 90
    env:
      DEVICE: ${{ matrix.device }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install shapefuzz and the libraries to test
        run: |
          url=${SHAPEFUZZ_GIT_URL:?fill it in at the top of this workflow}
          python -m venv --clear "$RUNNER_TEMP/venv"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          PATH="$RUNNER_TEMP/venv/bin:$PATH"
          if [ "$DEVICE" = cpu ]; then
            pip install torch --index-url https://download.pytorch.org/whl/cpu
          fi
          pip install "shapefuzz[onnxruntime] @ git+$url"
          # Build or install your own library here.

      # A cache cannot be changed, so each night saves a new one and restores the latest.
      # The pattern takes in SQLite's journal, which a killed run may leave.
      - name: Restore the history
        id: history
        uses: actions/cache/restore@v5
        with:
          path: .shapefuzz/history.sqlite*
          key: shapefuzz-${{ matrix.device }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: shapefuzz-${{ matrix.device }}-

      - name: Fuzz
        timeout-minutes: 45 # well within the job's, so that the steps below still run
        run: |
          options=(--time 30m --out .shapefuzz --history .shapefuzz/history.sqlite)
          if [ "$DEVICE" = gpu ]; then
            options+=(--oracle torch:cuda) # asked for by name, so a lost GPU fails the night
          fi
          exec shapefuzz nightly "${options[@]}"

      # A night with a new finding fails, and the next must remember that finding.
      - name: Save the history
        if: always() && hashFiles('.shapefuzz/history.sqlite') != ''
        uses: actions/cache/save@v5
        with:
          path: .shapefuzz/history.sqlite*
          key: ${{ steps.history.outputs.cache-primary-key }}

      - name: Upload the report, the findings and the history
        id: upload
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shapefuzz-${{ matrix.device }}
          path: .shapefuzz/
          include-hidden-files: true
          overwrite: true

      - name: Show the summary
        if: always() && hashFiles('.shapefuzz/summary.md') != ''
        env:
          ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        run: |
          {
            cat .shapefuzz/summary.md
            echo
            echo "[Download the report]($ARTIFACT_URL). To replay a finding, fetch it with this, and"
            echo "add \`--out \"\$night\"\` to the command above:"
            echo '```sh'
            # gh writes over no file, and your own .shapefuzz has a history that should be kept.
            printf 'night=%s && ' "\$(mktemp -d)"
            echo "gh run download $GITHUB_RUN_ID --name shapefuzz-$DEVICE --dir \"\$night\""
            echo '```'
          } >> "$GITHUB_STEP_SUMMARY"
