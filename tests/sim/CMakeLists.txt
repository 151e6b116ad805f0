set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
include_directories(${PROJECT_SOURCE_DIR}/src)

add_library(sim_machine STATIC machine.cpp)

# Leaves sim/<name>.so, which the tests copy into a made-up machine under a driver library's name.
function(add_sim_library name source soname)
    add_library(sim_${name} MODULE ${source})
    set_target_properties(sim_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
    target_compile_definitions(sim_${name} PRIVATE ${ARGN})
    target_link_libraries(sim_${name} PRIVATE sim_machine ${CMAKE_DL_LIBS})
    target_link_options(sim_${name} PRIVATE LINKER:-soname,${soname} LINKER:-Bsymbolic)
endfunction()

add_sim_library(cuda cuda.cpp libcuda.so.1)

add_sim_library(cuda_old cuda.cpp libcuda.so.1 SIM_OLD)
add_sim_library(nvml nvml.cpp libnvidia-ml.so.1)
add_sim_library(nvml_old nvml.cpp libnvidia-ml.so.1 SIM_OLD)
add_sim_library(cufile cufile.cpp libcufile.so.0)
add_sim_library(stub stub.cpp libcuda.so.1)
add_sim_library(deny_open deny_open.cpp libdeny_open.so)
add_sim_library(cudart stub.cpp libcudart.so.13)
