cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(MLIR REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})

set(LLVM_TARGET_DEFINITIONS Toy.td)
mlir_tablegen(Toy.h.inc -gen-dialect-decls)
mlir_tablegen(Toy.cpp.inc -gen-dialect-defs)
add_public_tablegen_target(ToyGenerated)

add_executable(consumer main.cpp)
add_dependencies(consumer ToyGenerated)
target_link_libraries(consumer PRIVATE MLIR LLVM)
