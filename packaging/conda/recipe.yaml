# rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: cuwhy
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  python:
    version_independent: true
  # An RPATH would change where the program and its tracer look for the driver.
  dynamic_linking:
    binary_relocation: false
  script:
    - sed -E 's/-rpath [^ }]+//g' "$BUILD_PREFIX"/lib/gcc/*/*/specs >specs-without-rpath
    - unset LD_RUN_PATH
    - export LDFLAGS="-specs=$PWD/specs-without-rpath -Wl,--exclude-libs,ALL,--as-needed,--gc-sections,-z,relro"
    - export CXXFLAGS="-fPIC -fstack-protector-strong -ffunction-sections -fdata-sections -isystem $PREFIX/include"
    - export CMAKE_BUILD_PARALLEL_LEVEL=$CPU_COUNT
    - $PYTHON -m pip install --no-deps --no-build-isolation -C cmake.define.CMAKE_SKIP_RPATH=ON .

requirements:
  build:
    - gxx_${{ target_platform }} 14.*
    - sysroot_${{ target_platform }} 2.17.*
    - cmake
    - make
  host:
    - python 3.12.*
    - pip
    - scikit-build-core >=0.11
    - bzip2 1.0.*
    - cli11 2.7.*
    - cpp-expected 1.3.*
    - fmt 12.*
    - libarchive 3.8.*
    - liblzma-static 5.8.*
    - nlohmann_json 3.12.*
    - pcre2 10.47.*
    - pcre2-static 10.47.*
    - tomlplusplus 3.3.*
    - zlib 1.3.*
    - zstd-static 1.5.*
  run:
    - python >=3.8
    - __glibc >=2.17
  # All are linked statically.
  ignore_run_exports:
    by_name: [bzip2, fmt, libarchive, libgcc, liblzma, libstdcxx, libzlib, pcre2, python, python_abi, zstd]

tests:
  - script:
      - cuwhy --version
      - python -m cuwhy causes device-assert

about:
  summary: Say why CUDA fails, with the evidence and a fix
  license: Apache-2.0
  license_file: LICENSE
