# Decides whether CUDA is built (torch_ops_with_cuda), and for which GPUs. A GPU need not be present.

set(TORCH_OPS_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF or AUTO")
set(TORCH_CUDA_ARCH_LIST "$ENV{TORCH_CUDA_ARCH_LIST}" CACHE STRING
  "Compute capabilities, such as 8.0;9.0+PTX. Empty: all that are supported")

set(torch_ops_with_cuda OFF)
if(NOT TORCH_OPS_CUDA)
  set(_reason "CUDA was switched off")
elseif(NOT LibTorch_HAS_CUDA)
  set(_reason "this torch has no CUDA support")
else()
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS "$ENV{CUDA_HOME}/bin" PATHS /usr/local/cuda/bin)
  if(CMAKE_CUDA_COMPILER)
    set(torch_ops_with_cuda ON)
  endif()
  set(_reason "nvcc was not found; put it on the PATH or set CUDA_HOME")
endif()

if(NOT torch_ops_with_cuda)
  if(TORCH_OPS_CUDA AND NOT TORCH_OPS_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "torch_ops: CUDA was asked for, but ${_reason}.")
  endif()
  message(STATUS "torch_ops: building for the CPU only, since ${_reason}.")
  return()
endif()

execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE _banner
  COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release (([0-9]+)\\.[0-9]+)" _banner "${_banner}")
set(_nvcc_version "${CMAKE_MATCH_1}")
set(_nvcc_major "${CMAKE_MATCH_2}")
set(_nvcc "${CMAKE_CUDA_COMPILER} is of CUDA ${_nvcc_version}")
set(_remedy "Name another with CUDA_HOME, in a new build folder, or leave CUDA out with TORCH_OPS_CUDA=0.")
if(_nvcc_version VERSION_LESS 12.4)
  message(FATAL_ERROR "torch_ops: nvcc must be of CUDA 12.4 or later, but ${_nvcc}. ${_remedy}")
elseif(DEFINED LibTorch_CUDA_MAJOR AND NOT _nvcc_major EQUAL LibTorch_CUDA_MAJOR)
  message(FATAL_ERROR
    "torch_ops: nvcc must be of torch's CUDA version, ${LibTorch_CUDA_MAJOR}, but ${_nvcc}. ${_remedy}")
endif()

enable_language(CUDA)
# CMake learnt these only in 3.25.2, after the version that Debian 12 ships.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
find_package(CUDAToolkit REQUIRED)

execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE _known
  COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9]+" _known "${_known}")

set(CMAKE_CUDA_ARCHITECTURES "")
string(REPLACE " " ";" _capabilities "${TORCH_CUDA_ARCH_LIST}")
if(_capabilities STREQUAL "")
  # Code serves the later GPUs of its major version. PTX for the newest serves those after it.
  foreach(_code 75 80 90 100 110 120)
    if(_code IN_LIST _known)
      list(APPEND CMAKE_CUDA_ARCHITECTURES "${_code}-real")
    endif()
  endforeach()
  list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "-real" "" AT -1)
endif()
foreach(_capability IN LISTS _capabilities)
  if(NOT _capability MATCHES "^([0-9]+)\\.([0-9])[af]?(\\+PTX)?$")
    message(FATAL_ERROR
      "torch_ops: TORCH_CUDA_ARCH_LIST takes numbers such as 9.0 or 9.0+PTX, but has '${_capability}'.")
  endif()
  set(_code "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
  if(_code LESS 75)
    message(FATAL_ERROR
      "torch_ops: the compute capability must be 7.5 or later, but TORCH_CUDA_ARCH_LIST has ${_capability}.")
  elseif(NOT _code IN_LIST _known)
    message(FATAL_ERROR
      "torch_ops: TORCH_CUDA_ARCH_LIST has ${_capability}, but ${_nvcc}, which cannot compile for it.")
  elseif(CMAKE_MATCH_3)
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${_code}")
  else()
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${_code}-real")
  endif()
endforeach()
message(STATUS "torch_ops: building CUDA kernels for ${CMAKE_CUDA_ARCHITECTURES}.")
