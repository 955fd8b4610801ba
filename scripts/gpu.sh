#!/usr/bin/env bash
# Runs packaged CUDA code on a real GPU of compute capability 9.0, such as an H100.
#   scripts/gpu.sh               makes the packages in .inputs/gpu, and runs them
#   scripts/gpu.sh prepare DIR   only makes them, on any x86_64 Linux machine with a network
#   scripts/gpu.sh run DIR       only runs them; this needs Python with pip, and no network
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)

prepare() {
  # shellcheck source=scripts/tools.sh
  . "$checkout/scripts/tools.sh"
  export CUDA_HOME="$L4T_TOOLS/cuda"
  [ -n "${L4T_PROGRAM:-}" ] || cargo build --quiet --release --manifest-path "$checkout/Cargo.toml"
  local program="${L4T_PROGRAM:-$checkout/target/release/l4trelease}" work
  work=$(mktemp -d)

  # variant NAME BUILT-FOR SLIMMED-TO: the stack's kernel, as a wheel.
  variant() {
    cp -r "$checkout/examples/stack" "$work/$1"
    sed -i "s/^gpus = .*/gpus = $2/; s/slim = true/slim = false/" "$work/$1/l4trelease.toml"
    "$program" build -r "$work/$1" --target hopper --package libstack-kernels --format wheel --out "$work/$1/whole"
    printf '%s\n' '[release]' 'version = "1"' '[target.gpu]' 'base = "linux-x86_64"' "gpus = $3" '[package.kernels]' \
      'source = { path = "whole/*.whl", subdir = "libstack_kernels", ignore = "*/*.py" }' 'cuda.slim = true' >"$work/$1/slim.toml"
    "$program" build -r "$work/$1/slim.toml" --target gpu --format wheel --out "$work/$1/slim"
    mkdir -p "$out/$1"
    cp "$work/$1"/slim/*.whl "$out/$1"
    if "$program" inspect "$out/$1"/*.whl -r "$checkout/examples/stack" --target hopper; then echo 14; else echo "CUDA error 209"; fi | tail -1 >"$out/$1/predicted"
  }
  variant whole '["sm_75", "sm_80", "sm_90"]' '[]'
  variant slimmed '["sm_75", "sm_80", "sm_90"]' '["sm_90"]'
  variant ptx-only '["sm_75", "sm_80"]' '["sm_90"]'
  variant unable '["sm_75", "sm_80", "sm_90"]' '["sm_80"]'

  mkdir -p "$out/consumers"
  for example in arrow rmm; do
    "$program" build -r "$checkout/examples/$example" --format wheel --out "$work/$example"
    cp "$work/$example"/*.whl "$out/consumers"
  done
  pip install --quiet --no-index --target "$work/site" "$out"/consumers/*.whl
  local site="$work/site" cuda="$CUDA_HOME/targets/x86_64-linux"
  local arrow=(-I"$site/arrow_cuda/include" -L"$site/arrow_cuda/lib" -larrow_cuda -larrow "-Wl,--allow-shlib-undefined,-rpath,\$ORIGIN/site/arrow_cuda/lib")
  g++ -std=c++17 "$checkout/examples/arrow/consumer.cpp" -I"$site/dlpack/include" "${arrow[@]}" -o "$out/consumers/arrow"
  g++ -std=c++17 -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CUDA "$checkout/examples/rmm/consumer.cpp" \
    -I"$site/librmm/include"{,/rapids} -I"$site/rapids_logger/include" -I"$cuda/include" "${arrow[@]}" \
    -L"$site/librmm/lib" -L"$site/rapids_logger/lib" -L"$cuda/lib" -lrmm -lrapids_logger -lcudart_static \
    "-Wl,-rpath,\$ORIGIN/site/librmm/lib:\$ORIGIN/site/rapids_logger/lib" -o "$out/consumers/rmm"
  rm -r "$work"
}

run() {
  local work got
  work=$(mktemp -d)
  for variant in whole slimmed ptx-only unable; do
    python3 -m pip install --quiet --no-index --target "$work/$variant" "$out/$variant"/*.whl
    got=$("$work/$variant/kernels/bin/stack-gpu" 1 2 3 || true)
    echo "$variant: $got (predicted: $(cat "$out/$variant/predicted"))"
    [ "$got" = "$(cat "$out/$variant/predicted")" ]
  done
  [ "$(cat "$out"/{whole,slimmed,ptx-only,unable}/predicted | xargs)" = "14 14 14 CUDA error 209" ]
  python3 -m pip install --quiet --no-index --target "$work/site" "$out"/consumers/*.whl
  install "$out"/consumers/{arrow,rmm} "$work"
  (cd "$work" && "$work/arrow" && "$work/rmm")
  rm -r "$work"
  echo "all passed"
}

out=$(realpath -m "${2:-$checkout/.inputs/gpu}")
case "${1:-both}" in
  prepare) prepare ;;
  run) run ;;
  *)
    prepare
    run
    ;;
esac
