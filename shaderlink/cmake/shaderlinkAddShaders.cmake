# shaderlink_add_shaders(<name> CONFIG <file> [OUT <folder>] [VARIANTS <name>...]
#                        [INCLUDE_DIRECTORIES <folder>...] [DEFINES <macro>[=<value>]...])
#
# Makes the interface library <name>. A target that links it is built after the shaders, and has OUT on its include path.
#
# A user's text is never tested with if(<variable>) or $<BOOL>, which take a name such as N or IGNORE for false. Nor is
# it expanded as a list, which would cut it at a semicolon, or join it to the next item after a bracket. So the lists
# go to shaderlink in a file, which cli/cmake.py reads.

# Sets `config` and `out` to one text each, and `variants`, `include_directories` and `defines` to their items, each
# with a semicolon after it. This is a macro so that it can read the calling function's ARGV<n>, which hold the
# arguments exactly as they were given.
macro(_shaderlink_read_arguments)
    foreach(keyword IN ITEMS config out variants include_directories defines)
        set(${keyword} "")
    endforeach()
    string(ASCII 31 after_a_last_backslash)
    set(keyword "")
    foreach(index RANGE ${last_index})
        string(CONCAT word "${ARGV${index}}")  # set() would take a macro named CACHE for its own keyword.
        if(index EQUAL 0)
            continue()
        elseif(word MATCHES "^(CONFIG|OUT|VARIANTS|INCLUDE_DIRECTORIES|DEFINES)$")
            if(keyword MATCHES "^(config|out)$")
                break()
            endif()
            string(TOLOWER "${word}" keyword)
        elseif(keyword MATCHES "^(variants|include_directories|defines)$")
            if(word MATCHES "\\\\$")
                string(APPEND word "${after_a_last_backslash}")
            endif()
            string(APPEND ${keyword} "${word};")
        elseif(keyword MATCHES "^(config|out)$" AND "${${keyword}}" STREQUAL "")
            string(APPEND ${keyword} "${word}")
            set(keyword "")
        else()
            message(FATAL_ERROR "${call}: cannot place '${word}'. It takes CONFIG and OUT once, with one value each, "
                "and any of VARIANTS, INCLUDE_DIRECTORIES and DEFINES")
        endif()
    endforeach()
    if(keyword MATCHES "^(config|out)$")
        string(TOUPPER "${keyword}" keyword)
        message(FATAL_ERROR "${call}: ${keyword} lacks its value. A macro of that name is written ${keyword}=1")
    elseif(config STREQUAL "")
        message(FATAL_ERROR "${call}: CONFIG is missing")
    elseif("${config}${variants}" MATCHES "\\$<")
        message(FATAL_ERROR "${call}: CONFIG and VARIANTS can have no generator expression, because they decide which "
            "files there are")
    endif()
endmacro()

# Makes `out` absolute, and gives it a $<CONFIG> if the configurations may differ. Sets `configurations` to those that
# have a folder each.
function(_shaderlink_choose_out)
    if(out STREQUAL "")
        set(out shaders)
    endif()
    string(REPLACE "$<CONFIG>" "" plain "${out}")
    if(plain MATCHES "\\$<")
        message(FATAL_ERROR "${call}: OUT can have no generator expression but $<CONFIG>")
    endif()
    get_filename_component(out "${out}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    if(is_multi_config AND "${include_directories}${defines}" MATCHES "\\$<" AND NOT out MATCHES "\\$<")
        string(APPEND out "/$<CONFIG>")
    endif()
    if(out MATCHES "\\$<" AND CMAKE_VERSION VERSION_LESS 3.20)
        message(FATAL_ERROR "${call}: each configuration needs a folder of its own, which takes CMake 3.20 or later")
    endif()
    set(configurations "${CMAKE_BUILD_TYPE}")
    if(is_multi_config AND out MATCHES "\\$<")
        set(configurations "${CMAKE_CONFIGURATION_TYPES}")
    elseif(configurations STREQUAL "")
        set(configurations ";")  # A build without a type has an empty $<CONFIG>, and "" is a list with no item at all.
    endif()
    set(out "${out}" PARENT_SCOPE)
    set(configurations "${configurations}" PARENT_SCOPE)
endfunction()

# Claims `thing`, such as an output file, for this call. Sets `owner` to the name of another call that has already
# claimed it, or to nothing.
function(_shaderlink_claim thing)
    string(TOLOWER "shaderlink has ${thing}" property)  # Windows and macOS take two letter cases for one file.
    get_property(is_claimed GLOBAL PROPERTY "${property}" SET)
    get_property(owner GLOBAL PROPERTY "${property}")
    set_property(GLOBAL PROPERTY "${property}" "${name}")
    if(NOT is_claimed OR "${owner}" STREQUAL name)
        set(owner "")
    endif()
    set(owner "${owner}" PARENT_SCOPE)
endfunction()

# `shaderlink outputs --cmake` prints CMake code that calls the next three functions.

function(_shaderlink_declare_output path)
    set(file "${out}/${path}")
    if(file MATCHES "([#;])")
        message(FATAL_ERROR "${call}: CMake cannot declare the output ${file}, because of its '${CMAKE_MATCH_1}'; give "
            "it another name")
    endif()
    foreach(configuration IN LISTS configurations)
        string(REPLACE "$<CONFIG>" "${configuration}" written "${file}")
        _shaderlink_claim("${written}")
        if(NOT owner STREQUAL "")
            message(FATAL_ERROR "${call} and shaderlink_add_shaders(${owner}) would both write ${written}; give one "
                "another OUT")
        endif()
    endforeach()
    string(REGEX REPLACE "([\\\\\"$])" "\\\\\\1" file "${file}")
    set_property(GLOBAL APPEND_STRING PROPERTY "shaderlink byproducts of ${name}" " \"${file}\"")
endfunction()

function(_shaderlink_watch_file file)
    # The file is copied only because CMake then configures again when it changes. CMAKE_CONFIGURE_DEPENDS would do that
    # too, but is a list, and so cannot hold a path with a semicolon.
    string(MD5 copy "${file}")
    configure_file("${file}" "${scratch}/${copy}" COPYONLY NO_SOURCE_PERMISSIONS)
endfunction()

function(_shaderlink_watch_folder folder)
    string(FIND "${folder}/" "${CMAKE_BINARY_DIR}/" position)
    if(NOT position EQUAL 0)
        string(REGEX REPLACE "([[*?])" "[\\1]" folder "${folder}")
        file(GLOB unused CONFIGURE_DEPENDS "${folder}/*")
    endif()
endfunction()

# Writes `content` with its generator expressions evaluated as for C++, or else for C, or else for the first enabled
# language. A file is needed because a target's COMPILE_DEFINITIONS often have $<COMPILE_LANGUAGE>, which CMake does not
# allow in the arguments of a command.
function(_shaderlink_generate file content)
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    foreach(language IN ITEMS CXX C ${languages})
        if(language IN_LIST languages)
            file(GENERATE OUTPUT "${file}" CONTENT "${content}"
                CONDITION "$<STREQUAL:$<COMPILE_LANGUAGE>,${language}>" TARGET ${name}_build)
            return()
        endif()
    endforeach()
    message(FATAL_ERROR "${call} must come after project()")
endfunction()

function(shaderlink_add_shaders name)
    set(call "shaderlink_add_shaders(${name})")
    math(EXPR last_index "${ARGC} - 1")
    _shaderlink_read_arguments()
    get_filename_component(config "${config}" ABSOLUTE)
    _shaderlink_choose_out()
    add_library(${name} INTERFACE)

    # A build deletes the files that it wrote before and no longer gives. So a second call with the same config and
    # folder passes its name as `caller`, which gives it a record of its own. Otherwise the two would delete each
    # other's files.
    _shaderlink_claim("${config} in ${out}")
    set(caller "")
    if(NOT owner STREQUAL "")
        set(caller "${name}")
    endif()

    set(scratch "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.shaderlink")
    string(ASCII 30 between_lists)
    file(WRITE "${scratch}/variants" "${between_lists}${variants}")
    execute_process(COMMAND "${SHADERLINK_EXECUTABLE}" outputs "${config}" "--cmake=${scratch}/variants"
        OUTPUT_VARIABLE listed ERROR_VARIABLE errors RESULT_VARIABLE status ENCODING UTF-8)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "${call}: ${SHADERLINK_EXECUTABLE} cannot read ${config} (${status}):\n${errors}")
    endif()
    cmake_language(EVAL CODE "${listed}")

    set(lists "${scratch}/lists")
    set(out_option "--out=${out}")
    set(lists_option "--cmake=${lists}")
    if(out MATCHES "\\$<")
        # Ninja Multi-Config may run the command of one configuration to make the files of another.
        string(APPEND lists "-$<CONFIG>")
        string(REPLACE "$<CONFIG>" "$<OUTPUT_CONFIG:$<CONFIG>>" out_option "--out=${out}")
        string(REPLACE "$<CONFIG>" "$<OUTPUT_CONFIG:$<CONFIG>>" lists_option "--cmake=${lists}")
    endif()
    # The target always runs, since only shaderlink knows all that a shader depends on. A file that it leaves alone keeps
    # its time stamp, so nothing is built again for it.
    get_property(byproducts GLOBAL PROPERTY "shaderlink byproducts of ${name}")
    set(start [[add_custom_target(${name}_build ALL
        COMMAND "${SHADERLINK_EXECUTABLE}" build "${config}" "${out_option}" "${lists_option}" --quiet
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        COMMENT "Building the shaders of ${name}"
        VERBATIM]])
    cmake_language(EVAL CODE "${start} BYPRODUCTS ${byproducts})")
    _shaderlink_generate("${lists}"
        "${caller}${between_lists}${variants}${between_lists}${include_directories}${between_lists}${defines}")

    add_dependencies(${name} ${name}_build)
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${out}>")
endfunction()
