# Makes shaderlink-shadermake run wherever a project would run ShaderMake.
#
# ShaderMake's own CMakeLists.txt still runs, because projects link its ShaderMakeBlob and use the compilers that it
# finds. They then name the program in one of two ways: by the variable SHADERMAKE_PATH, or by the target ShaderMake.

function(_shaderlink_replace_shadermake)
    get_filename_component(folder "${SHADERLINK_EXECUTABLE}" DIRECTORY)
    find_program(SHADERLINK_SHADERMAKE_EXECUTABLE shaderlink-shadermake HINTS "${folder}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    if(TARGET ShaderMake AND NOT "${SHADERMAKE_PATH}" STREQUAL SHADERLINK_SHADERMAKE_EXECUTABLE)
        get_target_property(type ShaderMake TYPE)
        if(NOT type STREQUAL "EXECUTABLE")
            _shaderlink_refuse_late_component()
        endif()
    endif()
    # ShaderMake forces its own value into the cache on every run. A plain variable hides that one.
    set(SHADERMAKE_PATH "${SHADERLINK_SHADERMAKE_EXECUTABLE}" PARENT_SCOPE)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _shaderlink_take_over_shadermake_target)
endfunction()

# With SHADERMAKE_TOOL, the target ShaderMake is no executable and only builds the program. The project's commands then
# hold the value that SHADERMAKE_PATH had when they were added, and it is too late to change them.
function(_shaderlink_refuse_late_component)
    message(FATAL_ERROR "find_package(shaderlink COMPONENTS ShaderMake) must stand in the top CMakeLists.txt, before "
        "ShaderMake is added, because ShaderMake is built as an external tool here")
endfunction()

# Sets `option` to --sortKeys or --no-sortKeys, to match the project's copy of FindPermutationInBlob. Before April 2025
# that function did not sort the macros of a key. With sorted keys such a game would build, and then fail to find its
# shaders when it runs.
function(_shaderlink_choose_key_order)
    set(option --sortKeys PARENT_SCOPE)
    if(NOT TARGET ShaderMakeBlob)
        return()
    endif()
    get_target_property(folder ShaderMakeBlob SOURCE_DIR)
    get_target_property(sources ShaderMakeBlob SOURCES)
    list(FILTER sources INCLUDE REGEX "ShaderBlob\\.cpp$")
    foreach(source IN LISTS sources)
        get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${folder}")
        file(READ "${source}" text)
        if(NOT text MATCHES "GetSortedConstantsIndices")
            set(option --no-sortKeys PARENT_SCOPE)
        endif()
    endforeach()
endfunction()

# CMake cannot delete a target, or point one that it builds at another file. So the target keeps its name and its place,
# and gets a source that only runs shaderlink-shadermake.
function(_shaderlink_replace_sources target)
    get_target_property(sources ${target} SOURCES)
    set(extension c)
    if(sources MATCHES "\\.(cpp|cc|cxx)(;|$)")
        set(extension cpp)
    endif()
    string(HEX "${SHADERLINK_SHADERMAKE_EXECUTABLE}" program)
    string(REGEX REPLACE "(..)" "\\\\x\\1" program "${program}")
    set(source "${CMAKE_BINARY_DIR}/CMakeFiles/shaderlink-shadermake.${extension}")
    _shaderlink_choose_key_order()
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/forward.c.in" "${source}" @ONLY)
    set_property(TARGET ${target} PROPERTY SOURCES "${source}")
endfunction()

# This runs once every CMakeLists.txt has been read.
function(_shaderlink_take_over_shadermake_target)
    if(NOT TARGET ShaderMake)
        add_executable(ShaderMake IMPORTED GLOBAL)
    endif()
    get_target_property(target ShaderMake ALIASED_TARGET)
    if(target STREQUAL "target-NOTFOUND")
        set(target ShaderMake)
    endif()
    get_target_property(type ${target} TYPE)
    get_target_property(is_imported ${target} IMPORTED)
    if(NOT type STREQUAL "EXECUTABLE")
        if(NOT "${SHADERMAKE_PATH}" STREQUAL SHADERLINK_SHADERMAKE_EXECUTABLE)
            _shaderlink_refuse_late_component()
        endif()
    elseif(is_imported)
        get_property(configurations TARGET ${target} PROPERTY IMPORTED_CONFIGURATIONS)
        string(TOUPPER "${configurations};${CMAKE_CONFIGURATION_TYPES};${CMAKE_BUILD_TYPE}" configurations)
        list(TRANSFORM configurations PREPEND _ REGEX .)
        foreach(suffix IN LISTS configurations ITEMS "")
            set_property(TARGET ${target} PROPERTY IMPORTED_LOCATION${suffix} "${SHADERLINK_SHADERMAKE_EXECUTABLE}")
        endforeach()
    else()
        _shaderlink_replace_sources(${target})
    endif()
endfunction()
