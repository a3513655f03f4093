cmake_minimum_required(VERSION 3.18)
project(selftest LANGUAGES CUDA)
add_library(selftest SHARED kernel.cu)
