# find_package(shaderlink [<version>] CONFIG REQUIRED [COMPONENTS ShaderMake])
#
# Defines shaderlink_add_shaders. With the component ShaderMake, shaderlink-shadermake runs in ShaderMake's place.

if(CMAKE_VERSION VERSION_LESS 3.19)
    message(FATAL_ERROR "shaderlink needs CMake 3.19 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.19...3.31)

# This file is installed twice: in the Python package, and in share/cmake/shaderlink of the Python environment. The
# hints lead from the second place to the environment's programs.
set(_shaderlink_up "${CMAKE_CURRENT_LIST_DIR}/../../..")
find_program(SHADERLINK_EXECUTABLE shaderlink
    HINTS "${_shaderlink_up}/bin" "${_shaderlink_up}/Scripts" "${_shaderlink_up}/../Scripts" "${_shaderlink_up}/../../bin"
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
unset(_shaderlink_up)

include("${CMAKE_CURRENT_LIST_DIR}/shaderlinkAddShaders.cmake")

foreach(_shaderlink_component IN LISTS shaderlink_FIND_COMPONENTS)
    if(_shaderlink_component STREQUAL "ShaderMake")
        include("${CMAKE_CURRENT_LIST_DIR}/shaderlinkShaderMake.cmake")
        _shaderlink_replace_shadermake()
        set(shaderlink_ShaderMake_FOUND TRUE)
    elseif(shaderlink_FIND_REQUIRED_${_shaderlink_component})
        set(shaderlink_FOUND FALSE)
        set(shaderlink_NOT_FOUND_MESSAGE "it has no component ${_shaderlink_component}; its only one is ShaderMake")
    endif()
endforeach()

cmake_policy(POP)
