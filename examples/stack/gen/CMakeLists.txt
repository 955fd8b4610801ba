cmake_minimum_required(VERSION 3.20)
project(stack-gen C)
add_executable(stack-gen main.c)
install(TARGETS stack-gen)
