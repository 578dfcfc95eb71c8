<mujoco model="carriage">
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody>
    <body name="carriage" pos="0 0 0.1">
      <joint name="x" type="slide" axis="1 0 0" damping="4"/>
      <joint name="y" type="slide" axis="0 1 0" damping="4"/>
      <geom type="box" size="0.03 0.03 0.02" mass="1" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="x" joint="x" ctrlrange="-15 15"/>
    <motor name="y" joint="y" ctrlrange="-15 15"/>
  </actuator>
</mujoco>
