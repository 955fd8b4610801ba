#pragma once

#include <stack/span.hpp>

namespace stack {
long square(int number);
}
