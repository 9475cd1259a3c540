# shaderlink_add_shaders(<name> CONFIG <file> [OUT <folder>] [VARIANTS <name>...]
#                        [INCLUDE_DIRECTORIES <folder>...] [DEFINES <macro>[=<value>]...])
#
# Makes the interface library <name>. A target that links it is built after the shaders, and has OUT on its include path.

if(CMAKE_VERSION VERSION_LESS 3.19)
    message(FATAL_ERROR "shaderlink needs CMake 3.19 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.19)

# This file is in the package, and also in share/cmake/shaderlink of the environment that has the program.
set(_up "${CMAKE_CURRENT_LIST_DIR}/../../..")
find_program(SHADERLINK_EXECUTABLE shaderlink
    HINTS "${_up}/bin" "${_up}/Scripts" "${_up}/../Scripts" "${_up}/../../bin"
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
unset(_up)

function(shaderlink_add_shaders name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "CONFIG;OUT" "VARIANTS;INCLUDE_DIRECTORIES;DEFINES")
    if(arg_UNPARSED_ARGUMENTS OR NOT arg_CONFIG)
        message(FATAL_ERROR "shaderlink_add_shaders(${name}) takes CONFIG, and then any of OUT, VARIANTS, "
            "INCLUDE_DIRECTORIES and DEFINES")
    endif()
    if(NOT arg_OUT)
        set(arg_OUT shaders)
    elseif(arg_OUT MATCHES "\\$<")
        message(FATAL_ERROR "shaderlink_add_shaders(${name}): OUT can have no generator expression; use VARIANTS")
    endif()
    get_filename_component(config "${arg_CONFIG}" ABSOLUTE)
    get_filename_component(out "${arg_OUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    list(TRANSFORM arg_VARIANTS PREPEND "--variant=")

    set(plan "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.shaderlink.cmake")
    execute_process(COMMAND "${SHADERLINK_EXECUTABLE}" outputs "${config}" "--out=${out}" ${arg_VARIANTS} --cmake
        OUTPUT_VARIABLE listed ERROR_VARIABLE errors RESULT_VARIABLE status ENCODING UTF-8)
    if(status)
        message(FATAL_ERROR "shaderlink cannot read ${config}:\n${errors}")
    endif()
    file(WRITE "${plan}" "${listed}")
    include("${plan}")  # It sets `outputs`, and the `files` and `folders` that decide them.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
    foreach(folder IN LISTS folders)
        string(FIND "${folder}/" "${CMAKE_BINARY_DIR}/" position)
        if(NOT position EQUAL 0)
            string(REGEX REPLACE "([][*?])" "[\\1]" folder "${folder}")
            file(GLOB unused CONFIGURE_DEPENDS "${folder}/*")
        endif()
    endforeach()

    # The lists go through properties, because a comma in a value would end an argument of a generator expression.
    foreach(flag I D)
        set(items "$<FILTER:$<TARGET_GENEX_EVAL:${name}_build,$<TARGET_PROPERTY:${name}_build,SHADERLINK_${flag}>>,INCLUDE,.>")
        set(flags_${flag} "$<$<BOOL:${items}>:-${flag}$<JOIN:${items},;-${flag}>>")
    endforeach()
    # The target always runs, since only shaderlink knows all that a shader depends on. A file that it leaves alone keeps
    # its time stamp, so nothing is built again for it.
    add_custom_target(${name}_build ALL
        COMMAND "${SHADERLINK_EXECUTABLE}" build "${config}" "--out=${out}" ${arg_VARIANTS} --quiet
                "${flags_I}" "${flags_D}"
        BYPRODUCTS ${outputs}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        COMMENT "Building the shaders of ${name}"
        COMMAND_EXPAND_LISTS VERBATIM)
    set_target_properties(${name}_build PROPERTIES SHADERLINK_I "${arg_INCLUDE_DIRECTORIES}" SHADERLINK_D "${arg_DEFINES}")
    add_library(${name} INTERFACE)
    add_dependencies(${name} ${name}_build)
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${out}>")
endfunction()

cmake_policy(POP)
