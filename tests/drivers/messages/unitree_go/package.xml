<?xml version="1.0"?>
<package format="3">
  <name>unitree_go</name>
  <version>0.0.0</version>
  <description>The few types that Handrail's driver tests need. On a robot, use the maker's package.</description>
  <maintainer email="nobody@example.com">Handrail</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
