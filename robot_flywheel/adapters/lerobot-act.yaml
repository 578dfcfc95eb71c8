# LeRobot's ACT. Put this in place of `outside` in flywheel.yaml, with the path of LeRobot's Python.
outside:
  trainer:
    - /path/to/lerobot/bin/python
    - "{adapters}/lerobot_train.py"
    - "{dataset}"
    - "{incumbent}"
    - "{output}"
    - --seed={seed}
    - --steps=20000
  adapter: [/path/to/lerobot/bin/python, "{adapters}/serve.py", "{adapters}/lerobot_act.py"]
