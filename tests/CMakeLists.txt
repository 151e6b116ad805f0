add_subdirectory(sim)

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE cuwhy_commands GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)

# The ABI test compares our declarations with these, and says that it was skipped without them.
file(GLOB nvidia_wheels ${PROJECT_SOURCE_DIR}/build/tools/lib/*/site-packages/nvidia/*/include)
foreach(header cuda nvml)
    find_path(${header}_header_folder ${header}.h HINTS ${nvidia_wheels} PATHS /usr/local/cuda/include NO_CACHE)
    if(${header}_header_folder)
        target_include_directories(unit_tests SYSTEM PRIVATE ${${header}_header_folder})
    endif()
endforeach()

add_executable(holder programs/holder.cpp)
target_include_directories(holder PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(holder PRIVATE ${CMAKE_DL_LIBS})

# Linked to the simulator by its SONAME, so that it runs on a real driver too.
add_executable(linked programs/linked.cpp)
target_link_options(linked PRIVATE LINKER:--enable-new-dtags)
set_target_properties(linked PROPERTIES BUILD_RPATH $ORIGIN/../plugins)
target_link_libraries(linked PRIVATE ${CMAKE_DL_LIBS} $<TARGET_FILE:sim_cuda>)
add_dependencies(linked sim_cuda)

add_library(interposer MODULE programs/interposer.cpp)
set_target_properties(interposer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})
