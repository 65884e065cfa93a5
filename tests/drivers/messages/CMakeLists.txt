# Builds one folder of definitions, named by -DPACKAGE, for rclpy. scripts/build-messages runs it.
cmake_minimum_required(VERSION 3.20)
project(${PACKAGE} C CXX)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(service_msgs REQUIRED)
set(needs "")
if(NOT PACKAGE MATCHES "^(px4_msgs|unitree_go)$")
  set(needs std_msgs geometry_msgs)
endif()
foreach(name ${needs})
  find_package(${name} REQUIRED)
endforeach()

# The wheels name include folders of the machine that built them.
foreach(name builtin_interfaces service_msgs ${needs})
  set_target_properties(${name}::${name}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endforeach()
# rclpy needs only the C types, and the C++ ones take longer to build than all the rest.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")

# ament insists on a manifest, and on definitions in a folder named msg or srv.
set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${PACKAGE})
ament_package_xml(DIRECTORY ${folder})
file(GLOB definitions RELATIVE ${folder} ${folder}/msg/*.msg ${folder}/srv/*.srv)
list(TRANSFORM definitions PREPEND ${folder}:)
rosidl_generate_interfaces(${PACKAGE} ${definitions} DEPENDENCIES ${needs})
