# shellcheck shell=sh
# Points builds at the nvcc shim. The script in deactivate.d undoes it.
[ -z "${CUDACXX+set}" ] || export NVCC_SHIM_OLD_CUDACXX="$CUDACXX"
export CUDACXX="$CONDA_PREFIX/[[ folder ]]/nvcc"
if [ "[[ folder ]]" != bin ]; then
  export PATH="$CONDA_PREFIX/[[ folder ]]:$PATH"
fi
if [ -z "${CUDA_HOME+set}" ]; then
  for nvcc_shim_home in "$CONDA_PREFIX" "/usr/local/cuda-[[ cuda ]]" /usr/local/cuda; do
    if [ -d "$nvcc_shim_home/nvvm" ]; then
      export CUDA_HOME="$nvcc_shim_home" NVCC_SHIM_SET_CUDA_HOME=1
      break
    fi
  done
  unset nvcc_shim_home
fi
