cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(torch_ops REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE torch_ops::torch_ops)
add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE torch_ops::torch_ops)
