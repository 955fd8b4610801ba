# shellcheck shell=sh
# Undoes the script in activate.d.
if [ "[[ folder ]]" != bin ]; then
  PATH=$(printf '%s\n' "$PATH" | tr : '\n' | grep -v '/[[ folder ]]$' | paste -sd: -)
fi
if [ -n "${NVCC_SHIM_OLD_CUDACXX+set}" ]; then
  export CUDACXX="$NVCC_SHIM_OLD_CUDACXX"
else
  unset CUDACXX
fi
[ -z "${NVCC_SHIM_SET_CUDA_HOME:-}" ] || unset CUDA_HOME
unset NVCC_SHIM_OLD_CUDACXX NVCC_SHIM_SET_CUDA_HOME
