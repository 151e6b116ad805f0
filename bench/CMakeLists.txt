add_executable(floor floor.cpp)
target_include_directories(floor PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(floor PRIVATE ${CMAKE_DL_LIBS})
