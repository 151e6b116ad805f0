# libarchive and its decompressors, all static, for reading gzip, xz, zstd, bzip2, tar and zip.
find_path(LIBARCHIVE_INCLUDE_DIR archive.h REQUIRED)
add_library(static_libarchive INTERFACE)
foreach(name archive lzma zstd bz2 z)
    target_link_libraries(static_libarchive INTERFACE ${${name}_ARCHIVE})
endforeach()
target_include_directories(static_libarchive SYSTEM INTERFACE ${LIBARCHIVE_INCLUDE_DIR})
# Has the linker take src/read/zip_ciphers.cpp before it comes to libarchive's own.
target_link_options(static_libarchive INTERFACE LINKER:--undefined=__archive_cryptor)
# Nothing defines the wrapper, so a filter that could start a program fails to link, as does support_filter_all.
target_link_options(static_libarchive INTERFACE LINKER:--wrap=__archive_create_child)
