include(CMakeFindDependencyMacro)
find_dependency(stack-base)
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
