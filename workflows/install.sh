#!/bin/sh
# Usage: install.sh FOLDER REQUIREMENT
# Installs lockstep from a pip requirement into a new FOLDER, as FOLDER/bin/lockstep. It needs no
# root. Where PATH has no Python that will do, micromamba fetches conda-forge's.
set -eu
mkdir -p "$1/bin"
folder=$(cd "$1" && pwd)
requirement=$2

# A virtual environment is only a link and a file, so this needs no `venv` module.
install_with() {
  real=$("$1" -c 'import os, sys
assert sys.version_info >= (3, 11)
print(os.path.realpath(sys.executable))' 2>/dev/null) || return 0
  ln -sf "$real" "$folder/bin/python"
  printf 'home = %s\ninclude-system-site-packages = false\n' "${real%/*}" > "$folder/pyvenv.cfg"
  if "$1" -m pip --python "$folder/bin/python" --version > /dev/null 2>&1; then
    set -- "$1" -m pip --python "$folder/bin/python"
  elif "$folder/bin/python" -m ensurepip > /dev/null 2>&1; then
    set -- "$folder/bin/python" -m pip
  else
    return 0
  fi
  "$@" install --quiet --disable-pip-version-check -- "$requirement"
  exit
}

fetch_micromamba() {
  case $(uname -s) in Darwin) system=osx ;; *) system=linux ;; esac
  case $(uname -m) in x86_64) machine=64 ;; *) machine=$(uname -m) ;; esac
  releases=https://github.com/mamba-org/micromamba-releases/releases/latest/download
  url=${LOCKSTEP_MICROMAMBA_URL:-$releases}/micromamba-$system-$machine
  curl -fsSL --retry 3 -o "$1" "$url" && published=$(curl -fsSL --retry 3 "$url.sha256") ||
    fail "The download of $url failed."
  found=$(sha256sum < "$1" 2>/dev/null || shasum -a 256 < "$1")
  [ "${found%% *}" = "${published%% *}" ] || fail "$url does not have its published SHA-256."
  chmod +x "$1"
}

fail() {
  echo "lockstep: $1 Give this machine Python 3.11 or later with pip, or micromamba." >&2
  exit 1
}

for python in python3 python3.14 python3.13 python3.12 python3.11; do
  install_with "$python"
done

echo "lockstep: no Python 3.11 or later with pip is on PATH, so conda-forge's is fetched." >&2
micromamba=$(command -v micromamba) || fetch_micromamba "${micromamba:=$folder/micromamba}"
"$micromamba" create --quiet --yes --prefix "$folder/conda" \
  --root-prefix "${MAMBA_ROOT_PREFIX:-${XDG_CACHE_HOME:-$HOME/.cache}/lockstep/micromamba}" \
  --override-channels --channel conda-forge python=3.11 pip >&2 ||
  fail "micromamba could not install Python."
install_with "$folder/conda/bin/python"
fail "conda-forge's Python does not start."
