#!/bin/sh
# Runs the nvcc of CUDA [[ cuda ]] with this environment's host compiler, headers and libraries.
self=$(readlink -f "$0")
prefix=$(cd "$(dirname "$self")/[[ up ]]" && pwd)

real=
for home in "$prefix" "${CUDA_HOME:-}" "/usr/local/cuda-[[ cuda ]]" /usr/local/cuda; do
  if [ -n "$home" ] && [ -x "$home/bin/nvcc" ] && ! cmp -s "$home/bin/nvcc" "$self"; then
    real="$home/bin/nvcc"
    break
  fi
done
if [ -z "$real" ]; then
  echo "nvcc: no compiler for CUDA [[ cuda ]] was found; install the toolkit, or set CUDA_HOME" >&2
  exit 127
fi

compiler="${CXX:-}"
for argument in "$@"; do
  case "$argument" in -ccbin* | --compiler-bindir*) compiler= ;; esac
done
[ -z "$compiler" ] || set -- -ccbin "$compiler" "$@"
exec "$real" "$@" -I"$prefix/include" -L"$prefix/lib"
