#include <cstdio>
#include <cstdlib>

extern "C" int gpu_sum_of_squares(const int* numbers, int count, int* sum);

int main(int argc, char** argv) {
  int numbers[256], count = 0, sum = 0;
  while (count < 256 && count + 1 < argc) numbers[count] = std::atoi(argv[count + 1]), count++;
  if (int error = gpu_sum_of_squares(numbers, count, &sum)) return std::printf("CUDA error %d\n", error), 1;
  std::printf("%d\n", sum);
}
