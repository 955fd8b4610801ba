// Links against libcudf. With an argument, it also sums a column on the GPU.
#include <cudf/aggregation.hpp>
#include <cudf/column/column.hpp>
#include <cudf/filling.hpp>
#include <cudf/reduction.hpp>
#include <cudf/scalar/scalar.hpp>
#include <iostream>

int main(int argc, char**) {
  cudf::data_type type{cudf::type_id::INT64};
  std::cout << "an INT64 has " << cudf::size_of(type) << " bytes" << std::endl;
  if (argc > 1) {
    auto column = cudf::sequence(101, cudf::numeric_scalar<int64_t>(0));
    auto sum = cudf::reduce(*column, *cudf::make_sum_aggregation<cudf::reduce_aggregation>(), type);
    std::cout << "the sum is " << static_cast<cudf::numeric_scalar<int64_t>&>(*sum).value() << std::endl;
  }
}
