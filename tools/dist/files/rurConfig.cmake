# find_package(rur) gives the target rur::rur.
get_filename_component(_rur_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rur_prefix "${_rur_here}/../../.." ABSOLUTE)
if(NOT TARGET rur::rur)
  add_library(rur::rur SHARED IMPORTED)
  set_target_properties(rur::rur PROPERTIES
    IMPORTED_LOCATION "${_rur_prefix}/lib/libur_loader.so.0"
    IMPORTED_SONAME libur_loader.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_rur_prefix}/include")
endif()
unset(_rur_here)
unset(_rur_prefix)
