name: Moorline
description: Check a pull request's memories, guards and architecture against its code, and write a summary.
inputs:
  base:
    description: The commit or branch to compare with. By default, the base of the pull request.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  python-version:
    description: The Python that runs Moorline. It does not change the Python of later steps.
    default: "3.13"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Install Moorline
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv --without-pip "$RUNNER_TEMP/moorline"
        "$PYTHON" -m pip --python "$RUNNER_TEMP/moorline" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      env:
        BASE: ${{ inputs.base }}
      run: |
        PATH="$RUNNER_TEMP/moorline/bin:$RUNNER_TEMP/moorline/Scripts:$PATH"
        moorline check ${BASE:+--base "$BASE"} --summary "$GITHUB_STEP_SUMMARY"
