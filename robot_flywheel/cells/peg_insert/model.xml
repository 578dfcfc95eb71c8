<mujoco model="peg-insert">
  <compiler angle="degree"/>
  <!-- The discrete integrator shows the contact solver the stiff drives and springs, which is what
       allows this time step. With no midphase, a scene may move one geom of the socket. -->
  <option timestep="0.01" integrator="discrete" cone="elliptic" impratio="10" tolerance="1e-6">
    <flag island="disable" midphase="disable"/>
  </option>

  <default>
    <geom contype="0" conaffinity="0"/>
    <default class="socket">
      <geom conaffinity="1" rgba="0.75 0.6 0.3 1"/>
    </default>
    <default class="drive">
      <general dyntype="filterexact" dynprm="0.02" biastype="affine" gainprm="40000" biasprm="0 0 -40000"/>
    </default>
  </default>

  <worldbody>
    <light pos="0.3 -0.3 1" dir="-0.3 0.3 -1"/>

    <!-- A square bore, 14 mm across and 20 mm deep, with a rounded lip. The origin is its mouth. -->
    <body name="socket">
      <replicate count="4" euler="0 0 90">
        <geom name="wall" class="socket" type="box" size="0.0015 0.01 0.0085" pos="0.0085 0 -0.0115"/>
        <geom name="lip" class="socket" type="capsule" size="0.003" fromto="0.01 -0.01 -0.003 0.01 0.01 -0.003"/>
        <geom name="face" class="socket" type="box" size="0.02 0.05 0.01" pos="0.03 0 -0.01"/>
      </replicate>
      <geom name="floor" class="socket" type="box" size="0.05 0.05 0.005" pos="0 0 -0.025"/>
      <site name="seat" type="box" size="0.004 0.004 0.002" pos="0 0 -0.02"/>
    </body>

    <!-- With the wrist at rest, the gantry's origin is the peg's tip. -->
    <body name="gantry" gravcomp="1">
      <inertial pos="0 0 0.1" mass="6" diaginertia="0.05 0.05 0.05"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <geom type="cylinder" size="0.025 0.012" pos="0 0 0.075" rgba="0.2 0.3 0.5 1"/>
      <body name="peg" gravcomp="1">
        <inertial pos="0 0 0.04" mass="0.5" diaginertia="1e-3 1e-3 1e-3"/>
        <joint name="wrist_x" type="slide" axis="1 0 0" stiffness="8000" damping="80"/>
        <joint name="wrist_y" type="slide" axis="0 1 0" stiffness="8000" damping="80"/>
        <joint name="wrist_z" type="slide" axis="0 0 1" stiffness="2000" damping="50"/>
        <joint name="roll" axis="1 0 0" pos="0 0 0.04" stiffness="60" damping="0.5"/>
        <joint name="pitch" axis="0 1 0" pos="0 0 0.04" stiffness="60" damping="0.5"/>
        <!-- A scene sets the radius. This one bounds all others. -->
        <geom name="peg" type="capsule" size="0.007 0.02" pos="0 0 0.02625" contype="1" priority="1"
              solimp="0.99 0.995 0.001" rgba="0.7 0.7 0.75 1"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <general name="x" class="drive" joint="x"/>
    <general name="y" class="drive" joint="y"/>
    <general name="z" class="drive" joint="z"/>
  </actuator>

  <sensor>
    <touch name="seat" site="seat"/>
  </sensor>
</mujoco>
