include(${PROJECT_SOURCE_DIR}/cmake/libarchive.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/libbacktrace.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/ptx.cmake)

# Most code runs once, and optimising it fully would only slow the build.
set(cold_options $<$<CONFIG:Release>:${CUWHY_COLD_FLAGS}>)

# One library for a folder and the folders that are compiled WITH it, since each further unit costs 5 to 10 seconds.
# The files and folders under HOT are fully optimised, as one unit, and the rest is another. Those under APART are
# compiled a file at a time. tests/e2e/test_layers.py checks what each folder includes.
function(add_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;WITH;HOT;APART")
    set(patterns ${arg_WITH} ${name})
    list(TRANSFORM patterns APPEND /*.cpp)
    file(GLOB_RECURSE cold CONFIGURE_DEPENDS ${patterns})
    list(FILTER cold EXCLUDE REGEX "/(main|built_in_rules)\\.cpp$")
    move_sources(cold hot ${arg_HOT})
    move_sources(cold cold_apart ${arg_APART})
    move_sources(hot hot_apart ${arg_APART})
    unity_sources(cold ${name} ${cold})
    unity_sources(hot ${name}_hot ${hot})
    set_property(SOURCE ${cold} ${cold_apart} PROPERTY COMPILE_OPTIONS ${cold_options})
    add_library(cuwhy_${name} STATIC ${hot} ${hot_apart} ${cold} ${cold_apart})
    list(TRANSFORM arg_USES PREPEND cuwhy_)
    target_link_libraries(cuwhy_${name} PUBLIC ${arg_USES})
endfunction()

add_subdirectory(tracer)

add_layer(base WITH nvidia elf kernels HOT base nvidia elf kernels)
embed_ptx(cuwhy_base)
add_layer(read WITH facts USES base HOT read/log read/hang APART read/trace/tracer_image.cpp read/zip_ciphers.cpp)
add_layer(diagnose WITH analysis causes USES read)
add_layer(commands WITH actions report USES diagnose)

target_include_directories(cuwhy_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Only its headers: base/format.cpp compiles the rest, once.
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(cuwhy_base SYSTEM PUBLIC ${fmt_headers} ${TOML_INCLUDE_DIR})
target_compile_definitions(cuwhy_base PUBLIC CUWHY_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
target_link_libraries(cuwhy_base PUBLIC tl::expected nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(cuwhy_base PRIVATE FMT_HEADER_ONLY)
set(tracer_file ${CMAKE_CURRENT_BINARY_DIR}/tracer/tracer.so)
set_source_files_properties(read/trace/tracer_image.cpp PROPERTIES OBJECT_DEPENDS ${tracer_file})
add_dependencies(cuwhy_read cuwhy_tracer) # make, unlike Ninja, does not know which target writes that file
set_property(SOURCE read/trace/tracer_image.cpp PROPERTY COMPILE_DEFINITIONS CUWHY_TRACER_FILE="${tracer_file}")
target_link_libraries(cuwhy_read PRIVATE ${PCRE2_ARCHIVE} static_libarchive static_libbacktrace)

add_executable(pack_rules read/log/main.cpp)
target_link_libraries(pack_rules PRIVATE cuwhy_read)
set(rules_file ${CMAKE_CURRENT_BINARY_DIR}/rules.packed)
file(GLOB_RECURSE rule_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.toml)
add_custom_command(OUTPUT ${rules_file} COMMAND pack_rules ${PROJECT_SOURCE_DIR}/rules ${rules_file}
                   DEPENDS pack_rules ${rule_sources})
# A library of its own, so that no other file waits for it.
add_library(cuwhy_rules STATIC commands/built_in_rules.cpp)
set_source_files_properties(commands/built_in_rules.cpp PROPERTIES OBJECT_DEPENDS ${rules_file}
                            COMPILE_DEFINITIONS CUWHY_RULES_FILE="${rules_file}")
target_link_libraries(cuwhy_rules PRIVATE cuwhy_read)
target_link_libraries(cuwhy_commands INTERFACE cuwhy_rules)

if(CUWHY_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(cuwhy_base PUBLIC ${sanitizers} -fsanitize=fuzzer-no-link)
    # Tracing each comparison would make the tests several times slower.
    target_compile_options(cuwhy_base PUBLIC -fno-sanitize-coverage=trace-cmp)
    target_link_options(cuwhy_base PUBLIC ${sanitizers})
endif()

add_executable(cuwhy commands/main.cpp)
target_link_libraries(cuwhy PRIVATE cuwhy_commands CLI11::CLI11)
target_compile_options(cuwhy PRIVATE ${cold_options})
# cuwhy must start where LD_LIBRARY_PATH is broken, and on machines with an older libstdc++.
if(NOT CUWHY_SANITIZE)
    target_link_options(cuwhy PRIVATE -static-libstdc++ -static-libgcc)
    target_link_options(pack_rules PRIVATE -static-libstdc++ -static-libgcc)
endif()
