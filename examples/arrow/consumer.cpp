// Uses Arrow's CUDA library as cuDF does. Run without arguments; it starts itself again to share memory.
#include <arrow/api.h>
#include <arrow/gpu/cuda_api.h>
#include <dlpack/dlpack.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

using arrow::Status;
namespace cuda = arrow::cuda;

static Status expect(bool holds, const char* what) { return holds ? Status::OK() : Status::Invalid(what); }

static Status check_padding() {
  arrow::Int32Builder builder;
  ARROW_RETURN_NOT_OK(builder.Append(1));
  ARROW_RETURN_NOT_OK(builder.AppendNull());
  ARROW_ASSIGN_OR_RAISE(auto array, builder.Finish());
  return expect(array->null_bitmap()->size() == 1 && array->null_bitmap()->capacity() == 64, "bitmap padding");
}

static Status read_back(const std::shared_ptr<cuda::CudaBuffer>& buffer) {
  char text[5];
  ARROW_ASSIGN_OR_RAISE(auto count, cuda::CudaBufferReader(buffer).Read(5, text));
  return expect(std::string(text, count) == "arrow", "the bytes on the GPU");
}

static Status run(int argc, char** argv) {
  ARROW_RETURN_NOT_OK(check_padding());
  std::cout << "bitmaps are padded to 64 bytes" << std::endl;
  ARROW_ASSIGN_OR_RAISE(auto manager, cuda::CudaDeviceManager::Instance());
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<cuda::CudaContext> context, manager->GetContext(0));
  if (argc > 1) {
    std::ifstream file(argv[1], std::ios::binary);
    std::string bytes((std::istreambuf_iterator<char>(file)), {});
    ARROW_ASSIGN_OR_RAISE(auto handle, cuda::CudaIpcMemHandle::FromBuffer(bytes.data()));
    ARROW_ASSIGN_OR_RAISE(auto shared, context->OpenIpcBuffer(*handle));
    return read_back(shared);
  }
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<cuda::CudaBuffer> buffer, context->Allocate(64));
  cuda::CudaBufferWriter writer(buffer);
  ARROW_RETURN_NOT_OK(writer.Write("arrow", 5));
  ARROW_RETURN_NOT_OK(writer.Close());
  ARROW_RETURN_NOT_OK(read_back(buffer));
  DLTensor tensor{reinterpret_cast<void*>(buffer->address()), {kDLCUDA, 0}};
  ARROW_RETURN_NOT_OK(expect(tensor.data != nullptr, "a device address"));

  ARROW_ASSIGN_OR_RAISE(auto handle, buffer->ExportForIpc());
  ARROW_ASSIGN_OR_RAISE(auto bytes, handle->Serialize(arrow::default_memory_pool()));
  std::ofstream("ipc-handle", std::ios::binary) << bytes->ToString();
  if (fork() == 0) _exit(execl(argv[0], argv[0], "ipc-handle", nullptr));
  int status = 1;
  wait(&status);
  ARROW_RETURN_NOT_OK(expect(status == 0, "the second process"));
  std::cout << "a second process read the buffer through its IPC handle" << std::endl;
  return Status::OK();
}

int main(int argc, char** argv) {
  Status status = run(argc, argv);
  if (!status.ok()) std::cerr << status.ToString() << std::endl;
  return !status.ok();
}
