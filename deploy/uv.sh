#!/bin/sh
# Runs uv with the given arguments. A machine without uv gets it in .venv/tools; nothing here needs root.
set -eu
python=${PYTHON:-python3}
tools=$PWD/.venv/tools

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "mednet needs Python 3.11 or later; name one, as in: make demo PYTHON=python3.12" >&2
    exit 1
}

# Debian and Ubuntu leave pip and ensurepip out of Python. Their pip is unpacked here, not installed.
unpack_debians_pip() (
    mkdir -p "$tools/apt/lists/partial" && cd "$tools/apt"
    set -- -qq -o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"
    apt-get "$@" update && apt-get "$@" download python3-pip-whl
    dpkg-deb --extract python3-pip-whl_*.deb .
    mv usr/share/python-wheels/pip-*.whl "$tools/pip.whl"
    rm -r "$tools/apt"
)

pip() {
    if "$python" -c 'import pip' 2>/dev/null; then
        "$python" -m pip "$@"
    elif "$python" -c 'import ensurepip' 2>/dev/null; then
        [ -x "$tools/pip/bin/pip" ] || "$python" -m venv "$tools/pip"
        "$tools/pip/bin/python" -m pip "$@"
    else
        [ -f "$tools/pip.whl" ] || unpack_debians_pip >&2
        "$python" "$tools/pip.whl/pip" "$@"
    fi
}

PATH=$PATH:$tools/uv/bin
if ! command -v uv >/dev/null; then
    PIP_ROOT_USER_ACTION=ignore pip install --quiet --disable-pip-version-check --upgrade --target "$tools/uv" uv
    # uv does not read pip's settings, and a company's mirror is usually set there.
    pip config get global.index-url >"$tools/index-url" 2>/dev/null || true
fi

mirror=${PIP_INDEX_URL:-$(cat "$tools/index-url" 2>/dev/null || true)}
[ -z "$mirror" ] || export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$mirror}"
export UV_SYSTEM_CERTS=1 UV_HTTP_TIMEOUT="${UV_HTTP_TIMEOUT:-300}"
exec uv "$@"
