#include "base.hpp"

static const long squares[] = {
#include "squares.inc"
};

long stack::square(int number) { return number >= 0 && number < 16 ? squares[number] : long{number} * number; }
