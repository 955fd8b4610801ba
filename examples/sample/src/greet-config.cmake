get_filename_component(GREET_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET greet::greet)
  add_library(greet::greet SHARED IMPORTED)
  set_target_properties(greet::greet PROPERTIES
    IMPORTED_LOCATION "${GREET_PREFIX}/lib/libgreet.so.1.0.0"
    IMPORTED_SONAME libgreet.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${GREET_PREFIX}/include")
endif()
