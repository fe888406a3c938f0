# Fails if a file under FOLDER includes a header of ours from outside the folders in ALLOWED.
cmake_minimum_required(VERSION 3.25)
cmake_path(GET FOLDER PARENT_PATH root)
file(GLOB_RECURSE files ${FOLDER}/*.cc ${FOLDER}/*.h)
foreach(path IN LISTS files)
  file(STRINGS ${path} lines REGEX "^ *# *include")
  foreach(line IN LISTS lines)
    if(line MATCHES "[\"<]([^/\">]+)/" AND IS_DIRECTORY ${root}/${CMAKE_MATCH_1}
       AND NOT CMAKE_MATCH_1 IN_LIST ALLOWED)
      list(JOIN ALLOWED ", " names)
      message(FATAL_ERROR "${path}: ${line}: this folder may include only ${names}")
    endif()
  endforeach()
endforeach()
