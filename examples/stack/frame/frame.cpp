#include "frame.hpp"

long stack::sum_of_squares(Span numbers) {
  long sum = 0;
  for (int number : numbers) sum += square(number);
  return sum;
}
