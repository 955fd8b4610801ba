#include <cstdio>
#include <cstdlib>
#include <vector>

#include "frame.hpp"

int main(int argc, char** argv) {
  std::vector<int> numbers;
  for (int i = 1; i < argc; i++) numbers.push_back(std::atoi(argv[i]));
  std::printf("%ld\n", stack::sum_of_squares({numbers.data(), numbers.size()}));
}
