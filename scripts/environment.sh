# Sourced by the other scripts. `environment NAME EXTRAS` makes .venv-NAME (or $VENV)
# with $PYTHON, installs the project there, and puts it first on the PATH.
set -eu
cd "$(dirname "$0")/.."

environment() {
    venv="${VENV:-$PWD/.venv-$1}"
    [ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
    PATH="$venv/bin:$PATH"
    rm -f sklearn_bp/_network/fused/*.so # or it would outlive a build that fails
    echo "Installing into $venv" >&2
    python -m pip install --quiet --disable-pip-version-check --editable ".[$2]"
}
