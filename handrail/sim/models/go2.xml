<!-- A Unitree Go2 from primitive shapes. Lengths, ranges, link masses, rotor inertia and joint friction are those of
     the maker's go2_description and unitree_mujoco; inertias follow from the shapes. For speed, only the feet, the
     knees and the trunk collide, and only with the ground. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <option timestep="0.01"/>
  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.1" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" rgba="0.72 0.74 0.8 1"/>
    <default class="hip">
      <joint axis="1 0 0" range="-1.0472 1.0472"/>
      <geom type="cylinder" size="0.046 0.022" zaxis="0 1 0" mass="0.678"/>
    </default>
    <default class="front_thigh"><joint range="-1.5708 3.4907"/></default>
    <default class="rear_thigh"><joint range="-0.5236 4.5379"/></default>
    <default class="motor"><geom type="cylinder" size="0.046 0.025" zaxis="0 1 0" mass="0.8"/></default>
    <default class="thigh"><geom type="capsule" size="0.018" fromto="0 0 0 0 0 -0.213" mass="0.352"/></default>
    <default class="knee"><geom size="0.018" mass="0.02" contype="1"/></default>
    <default class="calf">
      <joint range="-2.7227 -0.83776"/>
      <geom type="capsule" size="0.011" fromto="0 0 0 0 0 -0.213" mass="0.14" rgba="0.25 0.25 0.28 1"/>
    </default>
    <default class="foot"><geom size="0.022" pos="0 0 -0.213" mass="0.081" contype="1" rgba="0.1 0.1 0.1 1"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.45">
      <freejoint/>
      <geom type="box" size="0.1881 0.065 0.057" mass="6.4" contype="1"/>
      <geom type="box" size="0.055 0.05 0.045" pos="0.27 0 0" mass="0.521"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" class="front_thigh"/>
          <geom class="motor" pos="0 -0.025 0"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <joint name="FR_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <joint name="FR_thigh_joint" class="front_thigh"/>
          <geom class="motor" pos="0 0.025 0"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" class="rear_thigh"/>
          <geom class="motor" pos="0 -0.025 0"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <joint name="RR_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <joint name="RR_thigh_joint" class="rear_thigh"/>
          <geom class="motor" pos="0 0.025 0"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key name="home" qpos="0 0 0.333 1 0 0 0 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5"/>
  </keyframe>
</mujoco>
