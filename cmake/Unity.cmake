# Parsing torch's headers takes longer than compiling most of our files. So the C++ sources of each
# folder are compiled, and linted, as one, and a name that is local to a file must be unique in its
# folder. -DCMAKE_UNITY_BUILD=OFF compiles them one by one.
option(CMAKE_UNITY_BUILD "Compile the C++ sources of each folder as one" ON)

function(torch_ops_group_by_folder target root)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH relative "${root}" "${source}")
    string(REGEX MATCH "^[^/]+" folder "${relative}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()
