include(CMakeFindDependencyMacro)
find_dependency(stack-span)
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
