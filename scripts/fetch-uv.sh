#!/bin/sh
# Usage: fetch-uv.sh PYTHON. Puts the pinned uv in .tools/uv/bin, with or without pip or root.
set -eu

python=$1
tools=$PWD/.tools
scratch=$tools/scratch
rm -rf "$scratch" "$tools/uv"
mkdir -p "$scratch"

if "$python" -m pip --version >/dev/null 2>&1; then
    set -- "$python" -m pip
elif "$python" -m venv "$scratch/venv" >/dev/null 2>&1; then
    set -- "$scratch/venv/bin/python" -m pip
elif command -v apt-get >/dev/null; then
    # Debian's python3 comes without pip. Borrow Debian's own, unpacked here and not installed.
    echo "This Python has no pip. Borrowing the one in the package python3-pip-whl." >&2
    mkdir -p "$scratch/lists/partial"
    apt_here() {
        apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" \
            -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none "$@"
    }
    apt_here update
    (cd "$scratch" && apt_here download python3-pip-whl && dpkg-deb -x python3-pip-whl*.deb .)
    set -- "$python" "$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)/pip"
else
    echo "$python has neither pip nor ensurepip. Install one of them, and try again." >&2
    exit 1
fi

# With --target nothing of the system's is touched, so an externally managed Python allows it.
PIP_ROOT_USER_ACTION=ignore PIP_USER=false PIP_REQUIRE_VIRTUALENV=false "$@" install --quiet \
    --disable-pip-version-check --only-binary :all: --target "$scratch/uv" \
    "$(grep '^uv==' constraints.txt)"
mv "$scratch/uv" "$tools/uv"
rm -rf "$scratch"
