<mujoco model="pick-place">
  <compiler angle="radian"/>
  <!-- An elliptic cone with a high impratio keeps a held object from creeping out of the pads.
       The discrete integrator shows the contact solver the stiff drives; with implicitfast a
       held object chatters and slips at this time step. -->
  <option timestep="0.01" integrator="discrete" cone="elliptic" impratio="10" tolerance="1e-6">
    <flag island="disable"/>
  </option>

  <default>
    <geom contype="0" conaffinity="0"/>
    <!-- Two round pads a jaw centre a can as a V-groove would, and collide in closed form. -->
    <default class="pad">
      <geom type="sphere" size="0.006" conaffinity="1" condim="4" priority="1" rgba="0.1 0.1 0.1 1"/>
    </default>
    <default class="jaw">
      <joint type="slide" range="0 0.045" armature="0.08" damping="30"/>
      <geom type="box" size="0.016 0.003 0.05" rgba="0.7 0.7 0.75 1"/>
    </default>
    <default class="drive">
      <general dyntype="filterexact" dynprm="0.04" biastype="affine" gainprm="800" biasprm="0 0 -800"/>
    </default>
  </default>

  <worldbody>
    <light pos="0.3 -0.3 1" dir="-0.3 0.3 -1"/>
    <geom name="table" type="plane" size="0.4 0.4 0.01" conaffinity="1" friction="0.6" rgba="0.55 0.57 0.6 1"/>
    <geom name="rail" type="box" size="0.2 0.005 0.02" pos="0 0 0.02" conaffinity="1" rgba="0.9 0.7 0.1 1"/>

    <!-- The gripper's origin is midway between its pads. -->
    <body name="gripper" gravcomp="1">
      <inertial pos="0 0 0.1" mass="6" diaginertia="0.05 0.05 0.05"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide" axis="0 0 1" range="0.008 0.4"/>
      <joint name="yaw" axis="0 0 1"/>
      <geom type="box" size="0.025 0.065 0.012" pos="0 0 0.105" rgba="0.2 0.3 0.5 1"/>
      <body name="left" pos="0 0.056 0" gravcomp="1">
        <inertial pos="0 0 0" mass="0.05" diaginertia="1e-5 1e-5 1e-5"/>
        <joint name="left" class="jaw" axis="0 -1 0"/>
        <geom class="jaw" pos="0 0.003 0.044"/>
        <geom name="pad0" class="pad" pos="0.011 0 0"/>
        <geom name="pad1" class="pad" pos="-0.011 0 0"/>
        <site name="left" type="box" size="0.02 0.012 0.012"/>
      </body>
      <body name="right" pos="0 -0.056 0" gravcomp="1">
        <inertial pos="0 0 0" mass="0.05" diaginertia="1e-5 1e-5 1e-5"/>
        <joint name="right" class="jaw" axis="0 1 0"/>
        <geom class="jaw" pos="0 -0.003 0.044"/>
        <geom name="pad2" class="pad" pos="0.011 0 0"/>
        <geom name="pad3" class="pad" pos="-0.011 0 0"/>
        <site name="right" type="box" size="0.02 0.012 0.012"/>
      </body>
    </body>

    <!-- A scene switches one of the two shapes on and sizes it. These sizes bound all others. -->
    <body name="object" pos="0 -0.15 0.07">
      <freejoint name="object"/>
      <inertial pos="0 0 0" mass="0.3" diaginertia="3e-4 3e-4 1.5e-4"/>
      <geom name="can" type="cylinder" size="0.045 0.07" contype="1" friction="0.6" rgba="0.8 0.2 0.2 1"/>
      <geom name="box" type="box" size="0.045 0.045 0.07" contype="1" friction="0.6" rgba="0.7 0.55 0.3 1"/>
    </body>
  </worldbody>

  <equality>
    <joint joint1="left" joint2="right" solimp="0.99 0.99 0.001"/>
  </equality>

  <actuator>
    <general name="x" class="drive" joint="x"/>
    <general name="y" class="drive" joint="y"/>
    <general name="z" class="drive" joint="z"/>
    <general name="yaw" class="drive" joint="yaw" gainprm="5" biasprm="0 0 -5"/>
    <motor name="left" joint="left"/>
    <motor name="right" joint="right"/>
  </actuator>

  <sensor>
    <touch name="left" site="left"/>
    <touch name="right" site="right"/>
  </sensor>
</mujoco>
