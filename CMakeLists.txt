cmake_minimum_required(VERSION 3.25)
file(STRINGS torch_ops/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(torch_ops VERSION ${version} LANGUAGES CXX)

option(TORCH_OPS_TESTS "Build the GoogleTest suite" OFF)
option(TORCH_OPS_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_MESSAGE NEVER)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

find_package(LibTorch 2.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)  # at::parallel_for is serial without it
include(cmake/Cuda.cmake)
include(cmake/Unity.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp csrc/*.cu)
set(cuda_sources ${sources})
list(FILTER cuda_sources INCLUDE REGEX "/cuda/[^/]+$")
list(REMOVE_ITEM sources ${cuda_sources})

# This library serves one minor version of torch, so several can be installed side by side.
set(layer torch-${LibTorch_VERSION})
add_library(torch_ops SHARED ${sources})
add_library(torch_ops::torch_ops ALIAS torch_ops)
torch_ops_group_by_folder(torch_ops "${PROJECT_SOURCE_DIR}/csrc")
target_include_directories(torch_ops
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include> $<INSTALL_INTERFACE:include>
  PRIVATE csrc)
target_compile_features(torch_ops INTERFACE cxx_std_20)
target_link_libraries(torch_ops PUBLIC LibTorch::cpu PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(torch_ops PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-psabi -fno-math-errno ${OpenMP_CXX_FLAGS}>)
# A rule that lacks its CUDA instantiation must fail the link, not the first call.
target_link_options(torch_ops PRIVATE ${OpenMP_CXX_FLAGS} LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(torch_ops PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../../../torch/lib")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(csrc/reduce/cpu/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi;-mbmi2")
endif()

# This one knows nothing of torch, and serves all versions: see schedules/cuda/torch_services.h.
if(torch_ops_with_cuda)
  add_library(torch_ops_cuda SHARED ${cuda_sources})
  set_target_properties(torch_ops_cuda PROPERTIES UNITY_BUILD OFF)
  target_include_directories(torch_ops_cuda PRIVATE csrc)
  target_compile_definitions(torch_ops_cuda PRIVATE
    THRUST_CUB_WRAPPED_NAMESPACE=torch_ops_cccl)  # apart from PyTorch's own copy
  target_compile_options(torch_ops_cuda PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xfatbin=-compress-all>)
  target_link_libraries(torch_ops_cuda PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  target_link_options(torch_ops_cuda PRIVATE LINKER:-Bsymbolic,-z,now
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/cuda_exports.map")
  install(TARGETS torch_ops_cuda EXPORT torch_opsTargets LIBRARY DESTINATION lib)

  target_compile_definitions(torch_ops PRIVATE TORCH_OPS_WITH_CUDA)
  target_link_libraries(torch_ops PRIVATE torch_ops_cuda)
endif()

if(TORCH_OPS_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(torch_ops PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-Og;-g1>")
  target_link_options(torch_ops PRIVATE ${sanitizers})
  # Only here: clang-tidy reads the ordinary build's commands, and cannot use GCC's format.
  target_precompile_headers(torch_ops PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:<ATen/core/Tensor.h$<ANGLE-R>;<torch/library.h$<ANGLE-R>>")
  set_source_files_properties(csrc/reduce/cpu/avx2.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/torch_ops)
configure_package_config_file(cmake/torch_opsConfig.cmake.in torch_opsConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(torch_opsConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS torch_ops EXPORT torch_opsTargets LIBRARY DESTINATION lib/${layer})
install(EXPORT torch_opsTargets NAMESPACE torch_ops:: DESTINATION ${package_dir}/${layer})
install(DIRECTORY csrc/include/ DESTINATION include)
install(FILES cmake/FindLibTorch.cmake "${PROJECT_BINARY_DIR}/torch_opsConfig.cmake"
  "${PROJECT_BINARY_DIR}/torch_opsConfigVersion.cmake" DESTINATION ${package_dir})

if(TORCH_OPS_TESTS)
  add_subdirectory(tests/cpp)
endif()
