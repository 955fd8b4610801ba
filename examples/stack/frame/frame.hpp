#pragma once

#include <stack/base.hpp>

namespace stack {
long sum_of_squares(Span numbers);
}
