# Answers find_package(shaderlink <version>). A release serves a request for itself, or for an earlier one with its
# major number.

set(PACKAGE_VERSION 0.3.0)  # This is __version__ of shaderlink/__init__.py, and a test checks that they agree.

string(REGEX MATCH "^[0-9]+" major "${PACKAGE_VERSION}")
set(PACKAGE_VERSION_COMPATIBLE FALSE)
if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
    return()
elseif(NOT PACKAGE_FIND_VERSION_RANGE)
    if(major EQUAL PACKAGE_FIND_VERSION_MAJOR)
        set(PACKAGE_VERSION_COMPATIBLE TRUE)
    endif()
    if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
        set(PACKAGE_VERSION_EXACT TRUE)
    endif()
elseif(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION_MAX)
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
elseif(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX AND PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE")
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
