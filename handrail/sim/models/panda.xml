<!-- A Franka Emika Panda with its hand, from primitive shapes. Lengths and ranges are those of the FCI manual, link
     masses those identified by Gaz et al. (2019), and rotor inertias Franka's for the FR3, as Drake's model lists them.
     Link inertias follow from the shapes. -->
<mujoco model="panda">
  <compiler angle="radian"/>
  <default>
    <joint damping="1" armature="0.2055"/>
    <geom type="capsule" rgba="0.93 0.93 0.93 1"/>
    <default class="finger">
      <joint type="slide" axis="0 1 0" range="0 0.04" armature="0.2" damping="0"/>
      <geom type="box" size="0.009 0.005 0.027" pos="0 0.005 0.027" mass="0.015" rgba="0.2 0.2 0.22 1"/>
    </default>
  </default>
  <worldbody>
    <body name="panda_link0">
      <geom type="cylinder" size="0.09 0.07" pos="0 0 0.07" mass="0.63"/>
      <body name="panda_link1" pos="0 0 0.333">
        <joint name="panda_joint1" range="-2.8973 2.8973" armature="0.6057"/>
        <geom size="0.06" fromto="0 0 -0.19 0 0 0" mass="4.971"/>
        <body name="panda_link2" quat="1 -1 0 0">
          <joint name="panda_joint2" range="-1.7628 1.7628" armature="0.6057"/>
          <geom size="0.06" fromto="0 0 0 0 -0.19 0" mass="0.647"/>
          <body name="panda_link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="panda_joint3" range="-2.8973 2.8973" armature="0.4625"/>
            <geom size="0.06" fromto="0 0 -0.1 0.0825 0 0" mass="3.229"/>
            <body name="panda_link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="panda_joint4" range="-3.0718 -0.0698" armature="0.4625"/>
              <geom size="0.06" fromto="0 0 0 -0.0825 0.1 0" mass="3.588"/>
              <body name="panda_link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="panda_joint5" range="-2.8973 2.8973"/>
                <geom size="0.055" fromto="0 0 -0.21 0 0 0" mass="1.226"/>
                <body name="panda_link6" quat="1 1 0 0">
                  <joint name="panda_joint6" range="-0.0175 3.7525"/>
                  <geom size="0.05" fromto="0.044 0 0 0.088 0 0" mass="1.667"/>
                  <body name="panda_link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="panda_joint7" range="-2.8973 2.8973"/>
                    <geom type="cylinder" size="0.044" fromto="0 0 0.02 0 0 0.107" mass="0.736"/>
                    <body name="panda_hand" pos="0 0 0.107" euler="0 0 -0.785398163">
                      <geom size="0.03" fromto="0 -0.07 0.03 0 0.07 0.03" mass="0.73"/>
                      <site name="tool" pos="0 0 0.1034" size="0.002"/>
                      <body name="panda_leftfinger" pos="0 0 0.0584" childclass="finger">
                        <joint name="panda_finger_joint1"/>
                        <geom/>
                      </body>
                      <body name="panda_rightfinger" pos="0 0 0.0584" quat="0 0 0 1" childclass="finger">
                        <joint name="panda_finger_joint2"/>
                        <geom/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="panda_finger_joint2" joint2="panda_finger_joint1" solref="0.02 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <keyframe>
    <key name="home" qpos="0 -0.1 0 -2.3 0 2.2 0.785 0.04 0.04"/>
  </keyframe>
</mujoco>
