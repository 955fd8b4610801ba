#pragma once

#include <cstddef>

namespace stack {
struct Span {
  const int* data;
  std::size_t size;
  const int* begin() const { return data; }
  const int* end() const { return data + size; }
};
}  // namespace stack
