// Allocates from an RMM pool, and lends the memory to Arrow as a CudaBuffer that does not own it.
#include <arrow/gpu/cuda_api.h>

#include <cstring>
#include <iostream>
#include <rmm/device_buffer.hpp>
#include <rmm/mr/device/cuda_memory_resource.hpp>
#include <rmm/mr/device/pool_memory_resource.hpp>

int main() {
  rmm::mr::cuda_memory_resource device;
  rmm::mr::pool_memory_resource<rmm::mr::cuda_memory_resource> pool(&device, 1 << 20);
  rmm::device_buffer memory(64, rmm::cuda_stream_default, &pool);
  {
    auto context = arrow::cuda::CudaDeviceManager::Instance().ValueOrDie()->GetContext(0).ValueOrDie();
    arrow::cuda::CudaBuffer lent(static_cast<uint8_t*>(memory.data()), memory.size(), context, /*own_data=*/false);
    if (!lent.CopyFromHost(0, "pool", 5).ok()) return 1;
  }
  // Arrow's buffer is gone, and the memory is still the pool's.
  char text[5] = {};
  if (cudaMemcpy(text, memory.data(), 5, cudaMemcpyDeviceToHost) != cudaSuccess || std::strcmp(text, "pool")) return 1;
  std::cout << "Arrow wrote into the pool's memory, and did not free it" << std::endl;
}
