cmake_minimum_required(VERSION 3.20)
project(gatlab LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT MSVC)
  add_compile_options(-Wall -Wextra)
endif()

# The core knows nothing of Python, and links neither torch, CUDA nor cuDNN.
add_library(gatlab_core STATIC
  cudnn/error.cpp
  cudnn/library.cpp
  cudnn/operations.cpp
  cudnn/shared_object.cpp)
target_include_directories(gatlab_core PUBLIC include)
target_link_libraries(gatlab_core PRIVATE ${CMAKE_DL_LIBS})

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_C NO_EXTRAS
  python/cudnn.cpp
  python/module.cpp
  python/types.cpp)
target_link_libraries(_C PRIVATE gatlab_core)

install(TARGETS _C LIBRARY DESTINATION gatlab)
install(DIRECTORY ../notebooks/ DESTINATION gatlab/course/notebooks
  FILES_MATCHING PATTERN "*.ipynb" PATTERN ".ipynb_checkpoints" EXCLUDE)
