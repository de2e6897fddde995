<mujoco model="inverted pendulum">
  <option timestep="0.001"/>
  <worldbody>
    <light pos="0 -2 2" dir="0 1 -1"/>
    <body name="pole">
      <joint name="hinge" axis="0 1 0" damping="0.1" range="-60 60"/>
      <geom type="capsule" fromto="0 0 0 0 0 0.6" size="0.02" mass="1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="motor" joint="hinge"/>
  </actuator>
  <sensor>
    <jointpos name="lean" joint="hinge"/>
  </sensor>
</mujoco>
