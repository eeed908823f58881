cmake_minimum_required(VERSION 3.28)
project(opsieve VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(OPSIEVE_WERROR "Treat compiler warnings as errors" OFF)
set(OPSIEVE_PYTHON "" CACHE FILEPATH "The default interpreter of the python back end")

# Generated data must not depend on whether the CPU can fuse a multiply and an add.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers -ffp-contract=off)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${OPSIEVE_WERROR})
add_link_options(LINKER:--as-needed)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(re2 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

add_subdirectory(src)
add_subdirectory(workers)
add_subdirectory(examples/worker)
add_subdirectory(bench EXCLUDE_FROM_ALL)
add_subdirectory(tests EXCLUDE_FROM_ALL)
