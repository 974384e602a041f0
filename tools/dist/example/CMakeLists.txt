cmake_minimum_required(VERSION 3.16)
project(devices C)

find_package(rur 0.1 REQUIRED)
add_executable(devices devices.c)
target_link_libraries(devices PRIVATE rur::rur)
