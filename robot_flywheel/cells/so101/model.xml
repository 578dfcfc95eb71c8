<mujoco model="so101">
  <!-- Link offsets, masses, inertias, joint ranges and the servos' armature and torque are those
       that TheRobotStudio publishes for the SO-101. The shapes are rough primitives. With every
       joint at zero the upper arm stands up and the forearm points along x. -->
  <compiler angle="radian"/>
  <option timestep="0.016666666666666666" integrator="discrete" cone="elliptic" impratio="10" tolerance="1e-6">
    <flag island="disable"/>
  </option>

  <default>
    <!-- Stiff friction, so that a joint that sticks does not creep. -->
    <joint axis="0 1 0" armature="0.028" damping="0.6" frictionloss="0.052" solimpfriction="0.999 0.999 0.001"/>
    <position kp="13" forcerange="-3.35 3.35" inheritrange="1"/>
    <geom type="capsule" size="0.016" contype="0" conaffinity="0" rgba="0.95 0.8 0.2 1"/>
    <!-- Only the pads, the cube and the table make contacts. The cell's rules cover the rest.
         Harder pads lose touch with a moving cube at this time step. -->
    <default class="pad">
      <geom type="sphere" size="0.004" conaffinity="1" priority="1" solimp="0.96 0.96 0.001" rgba="0.1 0.1 0.1 1"/>
      <site type="box" size="0.006 0.013 0.006" group="3"/>
    </default>
  </default>

  <worldbody>
    <light pos="0.3 -0.3 1" dir="-0.1 0.3 -1"/>
    <geom name="table" type="plane" size="0.5 0.4 0.01" conaffinity="1" friction="0.5" rgba="0.55 0.57 0.6 1"/>
    <geom name="fence" type="box" size="0.08 0.002 0.0075" pos="0.22 0 0.0075" rgba="0.2 0.3 0.5 1"/>

    <body name="base">
      <inertial pos="0.0137 0 0.0335" mass="0.147" diaginertia="1.15e-4 1.36e-4 1.3e-4"/>
      <geom type="box" size="0.04 0.045 0.03" pos="0.015 0 0.03"/>
      <body name="shoulder" pos="0.03884 0 0.0624">
        <inertial pos="0.0308 0 0.0253" mass="0.1" diaginertia="8.4e-5 8.1e-5 2.4e-5"/>
        <joint name="shoulder_pan" axis="0 0 -1" range="-1.92 1.92"/>
        <geom fromto="0 0 0 0.0304 0 0.0542"/>
        <body name="upper_arm" pos="0.0304 0 0.0542">
          <inertial pos="0.0084 0 0.0898" mass="0.103" diaginertia="1.47e-4 1.42e-4 4.1e-5"/>
          <joint name="shoulder_lift" range="-1.745 1.745"/>
          <geom fromto="0 0 0 0.028 0 0.11257"/>
          <body name="lower_arm" pos="0.028 0 0.11257">
            <inertial pos="0.0981 0 0.0032" mass="0.104" diaginertia="2.9e-5 1.45e-4 1.6e-4"/>
            <joint name="elbow_flex" range="-1.69 1.69"/>
            <geom fromto="0 0 0 0.1349 0 0.0052"/>
            <body name="wrist" pos="0.1349 0 0.0052">
              <inertial pos="0.0386 0.0098 0" mass="0.079" diaginertia="2.5e-5 2.1e-5 3.7e-5"/>
              <joint name="wrist_flex" range="-1.658 1.658"/>
              <geom fromto="0 0 0 0.0611 0 0"/>
              <body name="gripper" pos="0.0611 0 0" euler="0.0487 0 0">
                <inertial pos="0.0252 0 0" mass="0.087" diaginertia="3.5e-5 4.3e-5 2.8e-5"/>
                <joint name="wrist_roll" axis="-1 0 0" range="-2.744 2.841"/>
                <geom type="box" size="0.049 0.008 0.003" pos="0.049 0 -0.014"/>
                <geom name="pad0" class="pad" pos="0.094 0.006 -0.0119"/>
                <geom name="pad1" class="pad" pos="0.094 -0.006 -0.0119"/>
                <site name="fixed" class="pad" pos="0.094 0 -0.0119"/>
                <site name="tip" pos="0.09813 0 -0.0079" group="3"/>
                <!-- Midway between the open jaws. -->
                <site name="grasp" pos="0.094 0 0.014" group="3"/>
                <body name="jaw" pos="0.0234 0 0.0202">
                  <inertial pos="0.03 0 -0.0016" mass="0.012" diaginertia="1.9e-6 5.3e-6 6.6e-6"/>
                  <joint name="gripper" axis="0 -1 0" range="-0.1745 1.745"/>
                  <geom type="box" size="0.036 0.008 0.003" pos="0.036 0 -0.009"/>
                  <geom name="pad2" class="pad" pos="0.0695 0.006 -0.012"/>
                  <geom name="pad3" class="pad" pos="0.0695 -0.006 -0.012"/>
                  <site name="moving" class="pad" pos="0.0695 0 -0.012"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>

    <!-- A scene sizes the cube. This size bounds all others. -->
    <body name="cube" pos="0.22 -0.07 0.02">
      <freejoint name="cube"/>
      <geom name="cube" type="box" size="0.02 0.02 0.02" mass="0.03" contype="1" friction="0.5" rgba="0.8 0.2 0.2 1"/>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan"/>
    <position name="shoulder_lift" joint="shoulder_lift"/>
    <position name="elbow_flex" joint="elbow_flex"/>
    <position name="wrist_flex" joint="wrist_flex"/>
    <position name="wrist_roll" joint="wrist_roll"/>
    <!-- Its torque is turned down, so that it can stall on the cube. -->
    <position name="gripper" joint="gripper" forcerange="-0.8 0.8"/>
  </actuator>

  <sensor>
    <touch name="fixed" site="fixed"/>
    <touch name="moving" site="moving"/>
  </sensor>
</mujoco>
