# shellcheck shell=bash
# Sourced by the other scripts. Moves to the checkout's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

build_packages=(g++ cmake ninja-build pkg-config ocl-icd-opencl-dev opencl-clhpp-headers
  pocl-opencl-icd libcli11-dev libfmt-dev nlohmann-json3-dev libsqlite3-dev libxxhash-dev
  libprotozero-dev libeigen3-dev libdw-dev)
test_packages=("${build_packages[@]}" catch2 librapidcheck-dev protobuf-compiler)
# shellcheck disable=SC2034
lint_packages=("${test_packages[@]}" clang-19 clang-format-19 clang-tidy-19 shellcheck mypy flake8 git)

step() { printf '\n== %s\n' "$*"; }

# Installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on in the hope that you have what they call: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    # A virtual package counts as present if an installed one provides it.
    dpkg-query --show --showformat '${db:Status-Status} ${Package}, ${Provides},\n' |
      grep -F " $package," | grep '^installed' >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} != 0)) || return 0
  echo "Installing missing packages: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# build PRESET [TARGET...]
build() {
  step "Building ($1)"
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# snapshot FOLDER: a git repository of the files as they are now, committed or not.
snapshot() {
  git init -q -b main "$1"
  git --git-dir "$1/.git" --work-tree . add --all
  git -C "$1" -c user.name=check -c user.email= -c commit.gpgsign=false commit -qm snapshot
}

# Enough to parse any one file without a build. The paths and the version are only placeholders.
# shellcheck disable=SC2034
source_flags=(-std=c++20 -Iinclude -Isrc -Irepro -Itests -Ibench -DFMT_HEADER_ONLY
  -DCL_TARGET_OPENCL_VERSION=300 -DCL_USE_DEPRECATED_OPENCL_{1_0,1_1,1_2,2_2}_APIS
  -DCL_HPP_ENABLE_EXCEPTIONS -DCL_HPP_TARGET_OPENCL_VERSION=120 -DCL_HPP_MINIMUM_OPENCL_VERSION=110
  -DCLPULSE_CHECK_INVARIANTS -DCLPULSE_{BIN_TO_LIB,BUILD_DIR,SOURCE_DIR,PROTOC,PYTHON,STRICT_DRIVER,VERSION_TEXT}'=""')
