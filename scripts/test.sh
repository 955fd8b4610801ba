#!/usr/bin/env bash
# Runs all tests but those on large inputs, and first installs what they need into .tools.
# Arguments go to pytest, and then the Rust unit tests are left out.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh
[ $# -gt 0 ] || cargo test --quiet --locked --lib
cargo build --quiet --locked
L4T_PROGRAM="$(realpath "${CARGO_TARGET_DIR:-target}")/debug/l4trelease" pytest --quiet --numprocesses "$(($(nproc) + 1))" "$@"
