__global__ void add_squares(const int* numbers, int count, int* sum) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) atomicAdd(sum, numbers[i] * numbers[i]);
}

// Returns CUDA's error code.
extern "C" int gpu_sum_of_squares(const int* numbers, int count, int* sum) {
  int* memory = nullptr;
  if (cudaError_t error = cudaMalloc(&memory, (count + 1) * sizeof(int))) return error;
  cudaMemset(memory, 0, sizeof(int));
  cudaMemcpy(memory + 1, numbers, count * sizeof(int), cudaMemcpyHostToDevice);
  add_squares<<<1, 128>>>(memory + 1, count, memory);
  cudaError_t error = cudaGetLastError();
  cudaMemcpy(sum, memory, sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(memory);
  return error;
}
