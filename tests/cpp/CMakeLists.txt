include(FetchContent)
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
# Downloaded only where it is not installed.
FetchContent_Declare(googletest
  GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2 GIT_SHALLOW ON
  FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(torch_ops_tests ${test_sources})
torch_ops_group_by_folder(torch_ops_tests "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(torch_ops_tests PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_compile_options(torch_ops_tests PRIVATE -O0 -Wall -Wextra)
target_link_libraries(torch_ops_tests PRIVATE torch_ops LibTorch::all GTest::gtest_main)
if(torch_ops_with_cuda)
  target_compile_definitions(torch_ops_tests PRIVATE TORCH_OPS_WITH_CUDA)
endif()

# Here only so that clang-tidy knows how to compile them. Python tests build and run them.
add_library(cpp_programs OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/docs/examples/cpp/main.cpp
  ${PROJECT_SOURCE_DIR}/docs/examples/cpp/embed.cpp serve/serve.cpp)
target_link_libraries(cpp_programs PRIVATE torch_ops LibTorch::all)
set_target_properties(cpp_programs PROPERTIES UNITY_BUILD OFF)
