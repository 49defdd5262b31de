# Finds LibTorch under LibTorch_ROOT or CMAKE_PREFIX_PATH: a LibTorch folder, or torch's package folder.
#
# Unlike find_package(Torch), this needs no CUDA Toolkit for a CUDA build of torch, so the usual wheel
# can be built against on a machine that has none.
#
# Defines the targets LibTorch::cpu and LibTorch::all; and LibTorch_VERSION (major.minor),
# LibTorch_HAS_CUDA and, where it can be told, LibTorch_CUDA_MAJOR.

find_library(LibTorch_CPU_LIBRARY torch_cpu PATH_SUFFIXES lib)
# conda links from torch/lib to the folder that has the libraries' dependencies, beside the headers.
if(LibTorch_CPU_LIBRARY)
  file(REAL_PATH "${LibTorch_CPU_LIBRARY}" LibTorch_CPU_LIBRARY)
endif()
get_filename_component(_libtorch_dir "${LibTorch_CPU_LIBRARY}" DIRECTORY)
find_path(LibTorch_INCLUDE_DIR torch/library.h PATHS "${_libtorch_dir}/../include" NO_DEFAULT_PATH)

foreach(_header torch/csrc/api/include/torch/version.h torch/headeronly/version.h)
  if(EXISTS "${LibTorch_INCLUDE_DIR}/${_header}")
    file(READ "${LibTorch_INCLUDE_DIR}/${_header}" _text)
    if(_text MATCHES "TORCH_VERSION_MAJOR +([0-9]+).*TORCH_VERSION_MINOR +([0-9]+)")
      set(LibTorch_VERSION "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")
    endif()
  endif()
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_INCLUDE_DIR
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Add a LibTorch folder, or torch's package folder, to CMAKE_PREFIX_PATH.")

set(LibTorch_HAS_CUDA OFF)
if(EXISTS "${_libtorch_dir}/libc10_cuda.so")
  set(LibTorch_HAS_CUDA ON)
  # A LibTorch folder has no record of its CUDA version but the name of the runtime that it links.
  file(STRINGS "${_libtorch_dir}/libc10_cuda.so" _runtime LIMIT_COUNT 1
    REGEX "^libcudart[-0-9a-f]*\\.so\\.[0-9]+")
  if(_runtime MATCHES "\\.so\\.([0-9]+)")
    set(LibTorch_CUDA_MAJOR "${CMAKE_MATCH_1}")
  endif()
endif()

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED)
  target_include_directories(LibTorch::cpu INTERFACE
    "${LibTorch_INCLUDE_DIR}" "${LibTorch_INCLUDE_DIR}/torch/csrc/api/include")
  target_link_libraries(LibTorch::cpu INTERFACE "${LibTorch_CPU_LIBRARY}" "${_libtorch_dir}/libc10.so")

  # A program needs libtorch's registrations, its CUDA kernels among them, though it calls no symbol.
  add_library(LibTorch::all INTERFACE IMPORTED)
  target_link_libraries(LibTorch::all INTERFACE LibTorch::cpu
    "-Wl,--push-state,--no-as-needed,${_libtorch_dir}/libtorch.so,--pop-state")

  # LibTorch may bring a newer C++ runtime than the one that the compiler would check it against.
  target_link_options(LibTorch::all INTERFACE LINKER:--allow-shlib-undefined)

  if(LibTorch_HAS_CUDA)
    target_link_libraries(LibTorch::all INTERFACE
      "-Wl,--push-state,--no-as-needed,${_libtorch_dir}/libc10_cuda.so,--pop-state")
  endif()
endif()
