add_executable(holder holder.cpp)
target_include_directories(holder PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(holder PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# Linked to the simulator by its SONAME, so that it runs on a real driver too.
add_executable(linked linked.cpp)
target_link_options(linked PRIVATE LINKER:--enable-new-dtags)
set_target_properties(linked PROPERTIES BUILD_RPATH $ORIGIN/../plugins)
# Given the path of a file that is not built yet, CMake would write -lcuda, which finds a toolkit's stub or nothing.
target_link_directories(linked PRIVATE ${PROJECT_BINARY_DIR}/sim)
target_link_libraries(linked PRIVATE ${CMAKE_DL_LIBS} Threads::Threads -l:cuda.so)
add_dependencies(linked sim_cuda)

add_library(interposer MODULE interposer.cpp)
set_target_properties(interposer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})

add_library(saboteur MODULE saboteur.cpp)
set_target_properties(saboteur PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
target_link_libraries(saboteur PRIVATE ${CMAKE_DL_LIBS})

add_executable(native_rank native_rank.cpp)
target_compile_options(native_rank PRIVATE -gdwarf-4 -fno-omit-frame-pointer -fno-optimize-sibling-calls)
target_link_libraries(native_rank PRIVATE Threads::Threads)
